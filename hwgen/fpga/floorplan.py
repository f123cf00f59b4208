"""Give the RAMs and DSPs of a crowded part their sites, so that each kernel's lie together and near its neighbours'.

Left to itself, nextpnr takes the nearest free site for one block after another, and the last land across the chip.
Here each part of the hierarchy is a point that draws its share of every resource towards it, and is drawn to the
parts that it has wires to. Those shares start blurred over the whole chip and sharpen, which untangles the order.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from natsort import natsorted
from scipy.optimize import linear_sum_assignment

Cell = Mapping[str, Any]  # as in Yosys's JSON
Part = tuple[str, ...]  # the instances on the way to it
Point = tuple[int, int]

_MOST_CELLS, _MOST_BLOCKS = 1 / 12, 1 / 8  # shares of all, above which a part is taken as its children
_MOST_PINS = 64
_HANDSHAKE = 24  # a link pulls as if it had so many more wires, since its few have the least time
_BLOCK_WIRES, _PATCH_WIRES = 24, 32  # with which a block, and a patch of logic, hold to their part
_PATCHES = 14  # along each side of the chip
_LEAST_DENSITY = 0.7  # to which nextpnr spreads the logic
_STARTS, _STEPS, _BALANCINGS = 24, 80, 8
_SHARPEST = 2e-3  # blur, as a share of the chip's area


class _Resource(NamedTuple):
    sites: np.ndarray  # x and y
    demand: np.ndarray  # of each part
    pull: float


def floorplan(cells: Mapping[str, Cell], sites: Mapping[str, Mapping[str, Point]], filled: float) -> dict[str, str]:
    """A site for each cell of the types in `sites`. The netlist is flat, and takes the share `filled` of the logic."""
    nets = _nets(cells)
    sited = natsorted(name for name, cell in cells.items() if cell["type"] in sites)
    owners = _owners(list(cells), sited, nets)
    sizes = Counter(owners.values())
    parts = sorted(sizes)
    blocks: dict[str, dict[Part, list[str]]] = {kind: defaultdict(list) for kind in sites}
    for name in sited:
        blocks[cells[name]["type"]][owners[name]].append(name)

    places = {kind: np.array(list(each.values()), float) for kind, each in sites.items()}
    chip = np.concatenate(list(places.values())).max(axis=0) + np.concatenate(list(places.values())).min(axis=0)
    patches = (np.indices((_PATCHES, _PATCHES)).reshape(2, -1).T + 0.5) * chip / _PATCHES
    shares = np.array([sizes[part] for part in parts]) / sizes.total() * min(filled / _LEAST_DENSITY, 1)
    resources = [_Resource(patches, shares * len(patches), _PATCH_WIRES)]
    for kind, held in blocks.items():
        resources.append(_Resource(places[kind], np.array([len(held[part]) for part in parts]), _BLOCK_WIRES))
    links, rng = _links(owners, nets, parts), np.random.default_rng(0)
    _, centres = min((_settle(resources, links, chip, rng) for _ in range(_STARTS)), key=lambda found: found[0])

    chosen: dict[str, str] = {}
    for (kind, held), resource in zip(blocks.items(), resources[1:], strict=True):
        holders, names = np.repeat(np.arange(len(parts)), resource.demand), list(sites[kind])
        _, taken = linear_sum_assignment(_squared_distances(centres[holders], resource.sites))
        for n, part in enumerate(parts):  # lanes that are named in a row lie in a row
            in_a_row = sorted((names[site] for site in taken[holders == n]), key=sites[kind].__getitem__)
            chosen |= dict(zip(held[part], in_a_row, strict=True))
    return chosen


def _nets(cells: Mapping[str, Cell]) -> list[list[str]]:
    """The cells on each net, but for those that reach too many to say where any of them belongs."""
    nets = defaultdict(list)
    for name, cell in cells.items():
        for net in {net for bits in cell["connections"].values() for net in bits if isinstance(net, int)}:
            nets[net].append(name)
    return [names for names in nets.values() if len(names) <= _MOST_PINS]


def _owners(cells: Sequence[str], blocks: Sequence[str], nets: Sequence[Sequence[str]]) -> dict[str, Part]:
    """Each cell's part, by its name. Logic that is named after a wire between parts goes with its neighbours."""
    paths = {name: tuple(name.removeprefix("$flatten").replace("\\", "").split(".")) for name in cells}

    def too_large(members: Sequence[str], share: float) -> set[Part]:
        within = Counter(paths[name][:n] for name in members for n in range(len(paths[name])))
        return {part for part, count in within.items() if count > share * len(members)}

    divided = too_large(cells, _MOST_CELLS) | too_large(blocks, _MOST_BLOCKS)
    owners = {name: paths[name] for name in blocks}
    for name, path in paths.items():
        if part := next((path[:n] for n in range(len(path)) if path[:n] not in divided), None):
            owners[name] = part
    while found := {
        name: owners[known]
        for net in nets
        if (known := next((each for each in net if each in owners), None))
        for name in net
        if name not in owners
    }:
        owners |= found
    return dict.fromkeys(cells, ()) | owners


def _links(owners: Mapping[str, Part], nets: Sequence[Sequence[str]], parts: Sequence[Part]) -> np.ndarray:
    numbers = {part: n for n, part in enumerate(parts)}
    wires, are_paired = np.zeros((len(parts), len(parts))), np.zeros((len(parts), len(parts)), bool)
    for joined, count in Counter(frozenset(numbers[owners[name]] for name in net) for net in nets).items():
        for a, b in itertools.permutations(joined, 2):
            wires[a, b] += count / math.comb(len(joined), 2)
            are_paired[a, b] |= len(joined) == 2
    return wires + _HANDSHAKE * are_paired


def _squared_distances(points: np.ndarray, sites: np.ndarray) -> np.ndarray:
    return np.square(points[:, None] - sites).sum(axis=-1)


def _settle(
    resources: Sequence[_Resource], links: np.ndarray, chip: np.ndarray, rng: np.random.Generator
) -> tuple[float, np.ndarray]:
    """From one random start: the parts' centres, after the energy that is left in all the pulls."""
    laplacian = np.diag(links.sum(axis=1)) - links
    held = sum(each.pull * each.demand for each in resources) + 1e-6
    compliance = np.linalg.inv(laplacian + np.diag(held))
    centres, prices = rng.uniform(size=(len(links), 2)) * chip, [np.ones(len(each.sites)) for each in resources]
    for blur in chip.prod() * np.geomspace(0.2, _SHARPEST, _STEPS):
        energy, drawn = float(np.sum(centres * (laplacian @ centres))), np.zeros_like(centres)
        for each, discounts in zip(resources, prices, strict=True):
            distances = _squared_distances(centres, each.sites)
            shares = _shares(np.exp(-distances / blur), each.demand, discounts)
            energy += each.pull * np.sum(shares * distances)
            drawn += each.pull * shares @ each.sites
        centres = compliance @ drawn
    return energy, centres


def _shares(liking: np.ndarray, demand: np.ndarray, discounts: np.ndarray) -> np.ndarray:
    """How much of each site each part gets. `discounts` are lowered, in place, for sites that too many want."""
    for _ in range(_BALANCINGS):
        eagerness = demand / (liking @ discounts)
        discounts[:] = 1 / np.maximum(eagerness @ liking, 1)
    return (demand / (liking @ discounts))[:, None] * liking * discounts
