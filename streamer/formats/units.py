"""The units that may follow a number. Any other word makes it text: `10 Main St`, `3rd`, `12ab`."""

_PREFIXES = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3}
_PREFIXES |= {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIXED = {
    "nµμum": "s",
    "nµμumck": "m",
    "µμumk": "V A W l L",
    "kMG": "W Wh Hz VA var J N Ω Pa",
    "m": "Ah bar Wh",
    "h": "Pa",
    "kKMGT": "B b bit bps",
}
_SCALES = {
    prefix + unit: _PREFIXES.get(prefix, 1.0)
    for prefixes, symbols in _PREFIXED.items()
    for prefix in ("", *prefixes)
    for unit in symbols.split()
}
_SCALES |= {prefix + unit: 1024.0**power for power, prefix in enumerate("KMGT", 1) for unit in ("iB", "i")}
_SCALES |= {"kg": 1.0, "g": 1e-3, "mg": 1e-6, "µg": 1e-9, "μg": 1e-9, "ug": 1e-9}
_SCALES |= {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "min": 60.0, "h": 3600.0}
_SCALES |= {"bytes": 1.0, "K": 1024.0, "M": 1024.0**2, "G": 1024.0**3, "T": 1024.0**4}  # As `df -h` has them.
del _SCALES["b"]  # 2b is a label more often than two bits.
_OTHERS = "[°º] ?[CF]?|℃|℉|deg[CF]?|C|F|%RH|pp[mb]|dB[mA]?|rpm|RPM|bpm|lu?x|psi|inHg|mmHg|in|ft|mi|mph|kph|kn"
_OTHERS += "|kts|lbs?|oz|gal|m[²³23]|USD|EUR|GBP|CHF|JPY|req|ops"

PATTERN = f"(?:{'|'.join(_SCALES)}|{_OTHERS})(?:/[A-Za-z]{{1,3}}[²³23]?)?"


def scale(unit: str) -> float:
    """The unit's size in the plainest of its kind: 0.001 for `ms`, 1000 for `kB/s`."""
    return _SCALES.get(unit.partition("/")[0], 1.0)
