"""The names of the signals, one to a lane."""

from streamer.model.lanes import WIDTH

# Residuals: the value less what a forecast made of it.
(
    VALUE,  # The long mean.
    BASE,  # The level, its trend and its seasons.
    SLOW,  # The base, and the last few dozen residuals.
    FAST,  # The base, and the last few.
    CYCLE,  # The base, and the cycle that the feature was found to have.
    STEP,  # A linear predictor on the last steps.
    CLUSTER,  # The nearest k-means centre, which all of a key's features choose together.
    RATIO,  # As SLOW, but as a ratio.
) = range(WIDTH)

# Patterns: what takes more than one point to show.
(
    SHIFT,  # The mean of the last few residuals.
    DRIFT,  # The mean of the last few dozen.
    LEVEL,  # The level less the line through its long past.
    ROUGHNESS,  # Recent steps against usual ones.
    FLAT,  # How long the value has not changed.
    LATENESS,  # How late the cycle's next rise is, in periods; or how plainly a job has lapsed.
    SHAPE,  # The distance from the last stretch to the nearest prototype of shapes.
    ODD_SHAPE,  # The same, over that prototype's own spread.
) = range(WIDTH)

# How much a scale favours recent points. A forecast improves as it learns, so its early errors must fade.
RESIDUAL_HASTE = (1.0, 3.0, 3.0, 3.0, 3.0, 3.0, 1.0, 3.0)
PATTERN_HASTE = (3.0, 3.0, 1.0, 1.0, 1.0, 3.0, 3.0, 3.0)

# Of the point as a whole: its distances to the prototypes and the mean, then the features' verdicts.
CENTRE, CROWD, MAP, MEAN, WORST, BREADTH, BASE_SIZE, FAST_SIZE = range(WIDTH)
