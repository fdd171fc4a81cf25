"""Every number that can change a verdict or the default answer, with its reason.

*Evidence* is the log of the likelihood ratio between a valley and level ground, less the log of
the number of places where such a valley could have been found. A *valley* is the count at the
border over the lower of the counts on its two sides.
"""

# What makes a gap
# Two equal normal groups have this valley when their centres are about 4 SDs apart.
GAP_VALLEY = 0.4
# Along links, a shape that only narrows also has a valley, so by itself it must be twice as deep.
NECK_VALLEY = 0.2
# Set so that the whole search, with all its tries, finds a gap in under 3% of noise tables.
GAP_EVIDENCE = 7.0
# With twice that, a gap owes nothing to the search's freedom in drawing the border.
FIRM_EVIDENCE = 14.0
# A smaller table offers fewer borders to choose from, and needs less evidence in proportion.
FREE_ROWS = 130
# A dip does for clusters that BIC already vouches for: centres about 3 SDs apart...
DIP_VALLEY = 0.7
# ...and this much evidence for each factor of e in the rows, since mixtures hunt for dips.
DIP_EVIDENCE = 0.7
# Fewer rows cannot reach even a dip's evidence. Such a cluster goes with its closest neighbour.
LEAST_ROWS = 5

# The walk
# Enough links to keep one shape in one piece, and few enough not to jump a narrow gap.
LINKS = 10
# Between evenly spaced rows, a link counts as at most this many long steps to a second neighbour.
LINK_STEPS = 1.5
# A void of up to one link can be traced through any scatter, so no stretch is shorter...
LEAST_STRETCH = 1.0
# ...and its evidence grows from none, at the void that chance usually leaves, to all at two links.
FREE_STRETCH, FULL_STRETCH = 0.7, 2.0
# Clusters whose middles are fewer links apart than this have no bend to follow.
LEAST_BEND_LINKS = 4.0
# Below this many rows a side, a line fitted to the rows near a border finds gaps by itself.
LEAST_LOCAL_ROWS = 20
# A valley lies at the border if it leaves this share of each cluster on its own side.
OWN_SIDE = 0.8
# Beyond the leading axes there is mostly noise, which blurs who is whose neighbour.
MOST_AXES = 20

# Slices of one column, such as the crests of a wave, are no groups
# Within a slice, a curve of the column explains this share of what a line leaves unexplained.
CURVED = 0.15
# A column slices a pair if no more than this share of rows lie on the wrong side of a cut...
SLICE_OVERLAP = 0.12
# ...and it has no valley there. A level column can show one this deep by chance.
SLICE_VALLEY = 0.7
# A valley with less evidence than this, odds of seven to one, is as good as none.
SLICE_EVIDENCE = 2.0
# Clusters alternate along a column if they change places under this share as often as by chance...
TURNS = 0.4
# ...and are one wave if a row's neighbour on it leaves at most this share of the rest unexplained.
ROUGHNESS = 0.5
# Among evenly scattered rows, one step in a thousand is so many times as long as their mean.
VOID_STEPS = 7.0

# Steps
# A rating scale has at most 11 points. Gaps between so few values are the scale's own.
MOST_LEVELS = 11
# A value is a heap if it is this many times as common as the values beside it.
HEAP = 4
# A column is derived from a count or a rating if that explains this share of its variance.
DERIVED = 0.9

# The search
# Enough for sixty groups of sixty rows, and few enough to search in about a second.
SAMPLE_ROWS = 4_000
# Pieces this small seldom straddle a border.
PIECE_ROWS = 10
# A candidate is clearly better if its gaps have this many times the evidence.
CLEARLY = 1.25
# Partitions with this adjusted Rand index differ in about one row in a hundred: they are the same.
SAME = 0.97
# With this index they are still the same groups, with borders drawn differently.
ALIKE = 0.7
# Columns are related if independent ones would be so alike with at most this chance.
RELATED_P = 0.01
# Cells are wild if at most this share lie beyond a void as wide as the range of all the others.
WILD_SHARE = 0.005
# Kass and Raftery's "very strong" difference in BIC.
STRONG_BIC = 10.0
# Overlapping components are clusters only if this share of rows is plainly in its own.
SURE = 0.85
# Without a dip, a mixture must gain this much BIC a row: large tables detect every trifle.
LEAST_GAIN = 0.1
# Any shape can be tiled by many components, so only so many count as overlapping groups...
MOST_OVERLAPPING = 5
# ...in at most so many columns, since wider tables are never normal and BIC always wants more...
MOST_NORMAL = 8
# ...and with enough rows for BIC's approximation to hold.
ROWS_A_PARAMETER = 2.0
# A component is hollow, and so part of a curve, if a normal one's innermost 30% hold under 10%.
CORE_SHARE, LEAST_IN_CORE = 0.3, 0.1
# Up to this many axes, neighbours trace a border better than a model does. Beyond, they are noisy.
MOST_TRACED_AXES = 3
