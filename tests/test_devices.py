import itertools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import keras
import pytest

from keras_sae import cli, models
from keras_sae._embedding import _encoders
from keras_sae.cli import _check
from tests.helpers import BACKEND, python_environment, quick, run_python


@pytest.mark.skipif(BACKEND == "torch", reason="for MirroredStrategy and JAX's DataParallel")
@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.skipif(BACKEND == "torch", reason="for XLA")
@pytest.mark.parametrize("policy", _check.POLICIES[1:])
def test_contraction_through_max_pooling_compiles_in_16_bits(policy, capsys):
    _check.try_options(_check.CPU, [_check.Case("conv_sae", policy, jit_compile=True)])
    assert f"conv_sae in {policy}, compiled: loss" in capsys.readouterr().out


def test_two_builds_of_cudnn_are_named():
    _check.require_one_cuda(["nvidia_cudnn_cu12", "nvidia-cudnn-cu12", "torch"])
    with pytest.raises(_check.CheckFailed, match="cu12 and nvidia-cudnn-cu13 have overwritten"):
        _check.require_one_cuda(["nvidia_cudnn_cu13", "nvidia-cudnn-cu12"])


def test_an_encoder_leaves_a_full_gpu_alone(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**33, 2**34))
    assert _encoders.device() == "cuda"
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (2**28, 2**34))
    with pytest.warns(UserWarning, match="only 256 MB free"):
        assert _encoders.device() == "cpu"


@pytest.mark.skipif(BACKEND != "torch", reason="for torch.compile")
def test_torch_is_never_asked_to_compile_a_double_backward():
    assert "contraction" not in _check.regularizers(_check.Case("dense_sae", "float32", True))
    model = models.dense_sae(6, num_classes=3, contraction=1.0)
    with pytest.warns(UserWarning, match="jit_compile"):
        model.compile(jit_compile=True)
    assert not model.jit_compile


@pytest.fixture
def tiny_builders(monkeypatch):
    """The comparison's own logic needs no large model, and no XLA."""

    def build(shape, num_classes, **_):
        model = models.dense_sae(shape, num_classes=num_classes, units=4)
        return quick(model)

    for name in _check.BUILDERS:
        monkeypatch.setitem(_check.BUILDERS, name, build)


@pytest.mark.slow
def test_the_comparison_passes_runs_that_agree(capsys):
    _check.compare(_check.CPU, _check.CPU)
    report = r"(\w+): loss (\S+) on \S+, (\S+) on \S+"
    found = re.findall(report, capsys.readouterr().out)
    assert [name for name, _, _ in found] == ["two_layer_sae", "conv_sae"]
    for _, loss, reference_loss in found:
        assert float(loss) == pytest.approx(float(reference_loss), abs=2e-4)


@pytest.mark.parametrize("faulty_run", [0, pytest.param(3, marks=pytest.mark.slow)])
def test_the_comparison_fails_if_one_run_trains_other_weights(
    faulty_run, tiny_builders, monkeypatch
):
    """Run 0 is the first builder's on the device, and run 3 the second's on the reference."""
    fit = models.SupervisedAutoencoder.fit
    runs = itertools.count()

    def faulty_fit(model, *arguments, **options):
        if next(runs) == faulty_run:
            for weight in model.trainable_weights:
                weight.assign(weight * 2)
        return fit(model, *arguments, **options)

    monkeypatch.setattr(models.SupervisedAutoencoder, "fit", faulty_fit)
    builder = "two_layer_sae" if faulty_run == 0 else "conv_sae"
    with pytest.raises(_check.CheckFailed, match=f"the losses of {builder} differ by"):
        _check.compare(_check.CPU, _check.CPU)


@pytest.mark.slow
def test_the_comparison_fails_if_the_backend_falls_back_to_the_cpu(tiny_builders, monkeypatch):
    device = keras.device
    monkeypatch.setattr(keras, "device", lambda _: device(_check.CPU))
    with pytest.raises(_check.CheckFailed, match=r"(?i)should be on gpu:0, but are on .*cpu"):
        _check.compare("gpu:0", _check.CPU)


@pytest.mark.tensorflow
@pytest.mark.slow
def test_a_training_step_has_no_op_that_calls_back_to_the_host():
    import tensorflow as tf

    model = models.two_layer_sae(6, num_classes=3, units=(8, 4), contraction=1.0, noise=0.1)
    model.optimizer.build(model.trainable_variables)
    step = tf.function(model.train_step, jit_compile=True, autograph=False)
    program = step.experimental_get_compiler_ir((tf.ones((4, 6)), tf.ones(4)))("hlo")
    assert " dot(" in program
    assert not any(f" {op}(" in program for op in ("send", "recv", "infeed", "outfeed"))


@pytest.mark.skipif(BACKEND != "jax", reason="for JAX's distributed runtime")
@pytest.mark.slow
def test_two_hosts_match_one():
    # JAX's CPU collectives listen on the host name's address. A network namespace that has only
    # the loopback device keeps all of it on 127.0.0.1.
    private = ["unshare", "--net", "--uts", "sh", "-ec"]
    set_up = "ip link set lo up; hostname localhost"
    if not shutil.which("unshare") or subprocess.run([*private, set_up]).returncode:
        pytest.skip("needs the right to make a network namespace, and `ip`")
    host = 'timeout 200 "$0" "$1" 127.0.0.1:8476'
    script = Path(__file__).parent / "two_hosts.py"
    command = [*private, f"{set_up}; {host} 1 & {host} 0; wait $!", sys.executable, script]
    result = subprocess.run(command, env=python_environment(), capture_output=True, text=True)
    assert result.stdout.count("the runs match") == 2, result.stderr[-4000:]
