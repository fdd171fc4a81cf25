from .errors import KlasterError as KlasterError
from .version import __version__ as __version__
