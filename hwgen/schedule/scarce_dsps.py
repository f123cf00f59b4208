"""Put the narrowest products in LUTs, where a design has more than its target has DSPs to spare."""

from collections import Counter
from dataclasses import replace

from hwgen.datapath.costs import CostModel
from hwgen.datapath.lut_products import narrowest_first
from hwgen.plan.plan import Network


def free_dsps(network: Network, excess: float, model: CostModel) -> Network:
    """Kernels give up like shares, so that each one's DSPs and LUTs can be placed together."""
    offers = []
    for kernel in network.kernels if excess > 0 else ():
        products = [] if kernel.serial or kernel.carries else narrowest_first(kernel.roots)
        offers += [(n / len(products), kernel.name, model.sketch_product(op).dsps) for n, op in enumerate(products, 1)]
    moved: Counter[str] = Counter()
    for _, name, dsps in sorted(offers):
        if excess > 0:
            moved[name] += 1
            excess -= dsps
    kernels = (replace(kernel, lut_products=moved[kernel.name]) for kernel in network.kernels)
    return replace(network, kernels=tuple(kernels))
