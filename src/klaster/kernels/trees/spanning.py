"""Minimum spanning trees, of distances or of mutual reachability.

In the rounds of Borůvka (1926) each component takes its cheapest edge to another. They suit a k-d
tree, and a matrix that is read in order. The method of Prim (1957) computes each distance once.

During the rounds a row's *exit* is its cheapest edge out of its component. Where that is not known,
the exit is -1 and its cost is a lower bound.
"""

import numpy as np

from klaster.arrays import Floats
from klaster.kernels.distances import Points, fill_distances
from klaster.kernels.jit import inlined, kernel
from klaster.kernels.lanes import (
    WIDTH,
    broadcast,
    first_lane,
    greater,
    least,
    lesser,
    load,
    store,
    where_less,
)
from klaster.kernels.trees.forest import Edges, Forest, find
from klaster.kernels.trees.matrix import first_place
from klaster.kernels.trees.neighbours import LEAF, Indices, Packet, RowTree, search

REMEMBERED = 1024  # components, whose cheapest exits one task keeps track of
_FLAGS = 64  # in one integer


@kernel
def find_listed_exits(
    tree: RowTree,
    neighbours: Indices,
    squares: Floats,
    exits: Indices,
    costs: Floats,
    start: int,
    stop: int,
) -> None:
    """Replace each exit that now leads into its own component, from the row's nearest neighbours.

    No row off the list is nearer than its last. A list that proves no exit never will again, and
    is struck out with -1.
    """
    groups, cores, k = tree.groups, tree.cores, neighbours.shape[1]
    # Rows and ranks are first flagged in bits: a branch on each could not be predicted.
    for first in range(start, stop, _FLAGS):
        are_due = 0
        for bit in range(min(_FLAGS, stop - first)):
            row = np.uint64(first + bit)
            known = exits[row]
            is_open = (known < 0) | (groups[np.uint64(max(known, 0))] == groups[row])
            exits[row] = known | -np.int64(is_open)
            are_due |= (is_open & (neighbours[row, 0] >= 0)) << bit
        while are_due:
            row = np.uint64(first + first_lane(are_due))
            are_due &= are_due - 1
            unlisted, outside = max(squares[row, k - 1], cores[row]), 0
            for rank in range(k):
                outside |= (groups[np.uint64(neighbours[row, rank])] != groups[row]) << rank
            while outside:
                place = np.uint64(first_lane(outside))
                outside &= outside - 1
                other = np.uint64(neighbours[row, place])
                cost = max(squares[row, place], cores[row], cores[other])
                if cost <= unlisted and (exits[row] < 0 or cost < costs[row]):
                    exits[row], costs[row] = other, cost
                    if cost > cores[other]:  # then no later row can cost less
                        break
            if exits[row] < 0:
                neighbours[row, 0], costs[row] = -1, unlisted


@kernel
def search_for_exits(
    tree: RowTree,
    packet: Packet,
    limits: Floats,
    exits: Indices,
    costs: Floats,
    start: int,
    stop: int,
    remembered: Floats,
) -> None:
    """Search from each row without an exit, if it could beat its component's cheapest, `limits`.

    A task lowers the limits only for itself, as (component, limit) in `remembered`. Were they
    shared, the threads' timing would choose among equal edges.
    """
    for first in range(start, stop, LEAF):
        count, end = 0, min(first + LEAF, stop)
        for position in range(first, end):
            row = np.uint64(position)
            group = np.uint64(tree.groups[row])
            slot = group % np.uint64(REMEMBERED)
            limit = remembered[slot, 1] if remembered[slot, 0] == group else limits[group]
            packet.rows[count], packet.costs[0, count], packet.found[0, count] = row, limit, -1
            count += (exits[row] < 0) & (costs[row] < limit)
            if count == WIDTH or (count and position == end - 1):
                search(tree, packet, count)
                for lane in range(count):
                    row, cost = np.uint64(packet.rows[lane]), packet.costs[0, lane]
                    exits[row], costs[row] = packet.found[0, lane], cost
                    group = np.uint64(tree.groups[row])
                    slot = group % np.uint64(REMEMBERED)
                    if remembered[slot, 0] != group or cost < remembered[slot, 1]:
                        remembered[slot, 0], remembered[slot, 1] = group, cost
                count = 0


@kernel
def find_cheapest_exits(
    components: Indices,
    exits: Indices,
    costs: Floats,
    rows: Indices,
    limits: Floats,
    with_unknown: bool,
) -> None:
    """Improve on each component's cheapest exit: its row in `rows`, and its cost in `limits`.

    `with_unknown` lets a row without an exit compete, by its lower bound.
    """
    for row in range(len(exits)):
        component = np.uint64(components[row])
        is_cheaper = ((exits[row] >= 0) | with_unknown) & (costs[row] < limits[component])
        # Writing to a spare last cell is quicker than a branch that cannot be predicted.
        cell = component if is_cheaper else np.uint64(len(limits) - 1)
        rows[cell], limits[cell] = row, costs[row]


@kernel
def join_within(
    components: Indices, exits: Indices, rows: Indices, owner: Indices, start: int, stop: int
) -> None:
    """Join the components from `start` to `stop` to those of the same run that their exits reach.

    Such runs share nothing, so threads can take one each. A component's row in `rows` becomes -1 if
    its exit is unknown or would close a ring, and -2 - row if the exit leaves the run.
    """
    for component in range(start, stop):
        owner[component] = component
    for component in range(start, stop):
        target = exits[rows[component]]
        other = np.int64(components[max(target, 0)])
        if target < 0:
            rows[component] = -1
        elif not start <= other < stop:
            rows[component] = -2 - rows[component]
        elif not _join(owner, component, other):  # type: ignore[arg-type]
            rows[component] = -1


@inlined
def _join(owner: Indices, one: int, other: int) -> bool:
    """Say whether two components were apart. Of a ring of equal edges, any one may go."""
    a, b = find(owner, one), find(owner, other)
    owner[max(a, b)] = min(a, b)
    return a != b


@kernel
def join_components(
    components: Indices, exits: Indices, costs: Floats, rows: Indices, owner: Indices, edges: Edges
) -> int:
    """Finish what `join_within` began, and number the new components from 0.

    The edges are logged after those of earlier rounds. Returns how many components are left.
    """
    step, n_left = len(exits) - len(rows), 0
    for component in range(len(rows)):
        row = rows[component]
        if row < -1 and _join(owner, component, np.int64(components[exits[-2 - row]])):  # type: ignore[arg-type]
            row = -2 - row
        # Logging every time is quicker than a branch that cannot be predicted.
        at, source = np.uint64(step), np.uint64(max(row, 0))
        if step < len(edges.costs):
            edges.pairs[at, 0], edges.pairs[at, 1] = source, exits[source]
            edges.costs[at] = costs[source]
        step += row >= 0
    for component in range(len(rows)):  # an owner comes earlier, so it has its new number
        is_owner = owner[component] == component
        owner[component] = n_left if is_owner else owner[owner[component]]
        n_left += is_owner
    for row in range(len(exits)):
        components[row] = owner[np.uint64(components[row])]
    return n_left


@kernel
def grow_prim(points: Points, forest: Forest, lines: Floats, steps: int) -> None:
    """Take `steps` more rows into the tree, each the nearest of those still outside.

    The outside rows stay at the front of `points`, and the newest of the tree right after them.
    `lines` holds their least costs to the tree, the rows at those costs, their own names, their
    core distances, and scratch.
    """
    costs, partners, names, cores, distances = lines[0], lines[1], lines[2], lines[3], lines[4]
    first = forest.merges[0]
    for step in range(first, min(first + steps, len(forest.costs))):
        outside = len(forest.costs) - step
        fill_distances(points, outside, 0, outside, distances)
        for place in range(outside, outside + WIDTH):
            distances[place] = costs[place] = np.inf
        lowest, name, core = broadcast(np.inf), names[outside], cores[outside]
        for at in range(0, outside, WIDTH):
            new = greater(load(distances, at), greater(load(cores, at), core))
            known = load(costs, at)
            store(partners, at, where_less(new, known, name, load(partners, at)))
            store(costs, at, lesser(new, known))
            lowest = lesser(lesser(new, known), lowest)
        cost, last = least(lowest), outside - 1
        place = first_place(costs, np.int64(0), cost)  # type: ignore[arg-type]
        forest.pairs[step, 0], forest.pairs[step, 1] = partners[place], names[place]
        forest.costs[step], forest.merges[0] = cost, step + 1
        for line in range(4):
            lines[line, place], lines[line, last] = lines[line, last], lines[line, place]
        points.places[place], points.places[last] = points.places[last], points.places[place]
        for column in range(len(points.columns)):
            values = points.columns[column]
            values[place], values[last] = values[last], values[place]
