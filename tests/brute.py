"""Graph evidence and paths by brute force, in plain Python. A triple is a tuple, and a type a number."""

import collections

import numpy as np


def links(train, relations, without=None):
    """(source, type, target) for each training triple, in both directions."""
    kept = [tuple(triple) for triple in train.tolist() if tuple(triple) != without]
    return [*kept, *((t, r + relations, h) for h, r, t in kept)]


def successors(train, relations):
    """The targets of each entity's links, by type. No path takes a loop, and type 2R stands still."""
    found = collections.defaultdict(lambda: collections.defaultdict(list))
    for source, kind, target in links(train, relations):
        if source != target:
            found[source][kind].append(target)
    for source in list(found):
        found[source][2 * relations] = [source]
    return found


def every_walk(train, relations):
    """(head, (first, second), tail, resource) for all walks of one step or two."""
    steps = successors(train, relations)
    return [
        (head, (first, second), tail, 1 / len(middles) / len(tails))
        for head in steps
        for first, middles in steps[head].items()
        if first != 2 * relations
        for middle in middles
        for second, tails in steps[middle].items()
        for tail in tails
    ]


def walks_of(triple, walks, relations):
    """The kind and the resource of each walk between a triple's two ends, but for the triple itself."""
    h, r, t = triple
    return [
        (kind, x) for a, kind, b, x in walks if (a, b) == (h, t) and h != t and kind != (r, 2 * relations)
    ]


def rules(train, relations, relation):
    """`P(r | p)` and the support of each kind of path that two of the relation's triples have."""
    walks, own = every_walk(train, relations), [x for x in map(tuple, train.tolist()) if x[1] == relation]
    kinds = [[kind for kind, _ in walks_of(triple, walks, relations)] for triple in own]
    found = {}
    for kind in {kind for each in kinds for kind in each}:
        is_return = kind[1] == (kind[0] + relations) % (2 * relations)
        total = sum(other == kind and not (is_return and h == t) for h, other, t, _ in walks)
        if (supported := sum(kind in each for each in kinds)) > 1:
            found[kind] = (sum(each.count(kind) for each in kinds) / (total + 8), supported / len(own))
    return found


def evidence(params, graph, heads=False):
    """[heads, relations, tails]: all evidence. With `heads`, as a reciprocal model's head queries have it."""
    entities, relations = len(graph.entities), len(graph.relations)
    own = {name: np.asarray(x, float)[relations * heads :] for name, x in params["relation"].items()}
    total, walks = np.zeros((entities, relations, entities)), every_walk(graph.train, relations)
    for h, r, t in np.ndindex(total.shape):
        if "evidence_own" in own:
            total[h, r, t] += own["evidence_own"][r] * (h == t)
        if "evidence_links" in own:
            types = [kind for a, kind, b in links(graph.train, relations, (h, r, t)) if (a, b) == (h, t)]
            total[h, r, t] += sum(own["evidence_links"][r, kind] for kind in types)
        if "evidence_head_nodes" in own:
            first, last = (t, h) if heads else (h, t)
            total[h, r, t] += own["evidence_head_nodes"][r, first] + own["evidence_tail_nodes"][r, last]
        if "evidence_path_steps" in own:
            steps, values = (
                np.asarray(params["relation"][f"evidence_path_{x}"])[r] for x in ("steps", "values")
            )
            value = {tuple(kind): x for kind, x in zip(steps.tolist(), values.tolist(), strict=True) if x}
            powers = sum(value.get(kind, 0) ** 6 for kind, _ in walks_of((h, r, t), walks, relations))
            total[h, r, t] += float(params["shared"]["evidence_path_weight"]) * powers ** (1 / 6)
    return total
