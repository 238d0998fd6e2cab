from pathlib import Path

import pytest

from keras_sae import cli
from keras_sae.cli import _check
from tests.helpers import BACKEND, run_python


@pytest.mark.skipif(BACKEND == "torch", reason="for MirroredStrategy and JAX's DataParallel")
def test_two_devices_match_one():
    assert "the runs match" in run_python(Path(__file__).parent / "two_devices.py")


@pytest.mark.skipif(not _check.has_gpu(), reason="needs a GPU")
def test_gpu_agrees_with_cpu(capsys):
    assert cli.main(["check-gpu"]) == 0
    assert "agrees with the CPU" in capsys.readouterr().out


@pytest.mark.skipif(_check.has_gpu(), reason="needs a machine with no GPU")
def test_check_says_that_there_is_no_gpu(capsys):
    assert cli.main(["check-gpu"]) == 1
    assert "sees no GPU" in capsys.readouterr().err


def test_the_checks_comparison_runs_between_two_cpu_runs(capsys):
    _check.compare("cpu:0", "cpu:0")
    assert capsys.readouterr().out.count("on cpu:0") == 4


@pytest.mark.tensorflow
def test_a_training_step_has_no_op_that_calls_back_to_the_host():
    import tensorflow as tf

    from keras_sae import models

    model = models.two_layer_sae(6, num_classes=3, units=(8, 4), contraction=1.0, noise=0.1)
    model.optimizer.build(model.trainable_variables)
    step = tf.function(model.train_step, jit_compile=True, autograph=False)
    program = step.experimental_get_compiler_ir((tf.ones((4, 6)), tf.ones(4)))("hlo")
    assert " dot(" in program
    assert not any(f" {op}(" in program for op in ("send", "recv", "infeed", "outfeed"))
