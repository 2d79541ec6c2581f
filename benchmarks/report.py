"""Prints figures as they are measured, and judges each ratio against its target."""


class Report:
    def __init__(self):
        self.misses = []

    def figure(self, name, value, unit=""):
        print(f"  {name:<72}{_shown(value):>12} {unit}", flush=True)

    def target(self, name, value, unit="×", *, at_least=None, at_most=None):
        met = (at_least is None or value >= at_least) and (at_most is None or value <= at_most)
        bound = f"≥ {at_least:g}" if at_most is None else f"≤ {at_most:g}"
        self.figure(name, value, f"{unit}  (target {bound}: {'met' if met else 'MISSED'})")
        if not met:
            self.misses.append(name)

    def skip(self, reason):
        print(f"  skipped: {reason}", flush=True)


def _shown(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
