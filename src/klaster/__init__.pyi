from .errors import KlasterError as KlasterError
from .trees.divisive import divisive as divisive
from .trees.linkage import linkage as linkage
from .trees.space import distances as distances
from .trees.tree import Tree as Tree
from .version import __version__ as __version__
from .partitions.kmeans import KMeansResult as KMeansResult
from .partitions.kmeans import kmeans as kmeans
