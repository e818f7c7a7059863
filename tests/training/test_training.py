import numpy as np
from sklearn.metrics import roc_auc_score

from streamer.model import network
from training import examples, fitting
from training.faults import NORMAL, TROUBLE
from training.streams import stream


def test_a_seed_gives_one_stream_and_most_of_it_is_normal():
    streams = [stream(seed, 0.3, timed=seed < 60) for seed in range(80)]
    np.testing.assert_array_equal(streams[7].values, stream(7, 0.3).values)
    assert {one.kind for one in streams} == {"single", "system", "glitchy", "linked", "table"}
    labels = np.concatenate([one.labels for one in streams])
    assert (labels == NORMAL).mean() > 0.5
    assert 0 < (labels == TROUBLE).mean() < 0.1


def test_weights_fitted_on_a_few_streams_carry_over_to_others():
    taught, tested = (
        examples.joined([examples.of_features(network.trained(), seed) for seed in seeds])
        for seeds in (range(80), range(80, 120))
    )
    weights = fitting.fit(*taught, 400, 0.1, 0)
    logits = fitting.logits(weights, tested.inputs)
    assert roc_auc_score(tested.targets == 1, logits, sample_weight=tested.weights) > 0.9


def test_what_is_learned_does_not_depend_on_the_weights():
    weights, one = network.trained(), stream(3, 0)
    shipped, other = (
        examples.run(one.values, one.times, each)
        for each in (weights, weights._replace(feature=-weights.feature))
    )
    np.testing.assert_array_equal(shipped[0].feature_inputs, other[0].feature_inputs)
    assert (shipped[1].score > other[1].score).any()
