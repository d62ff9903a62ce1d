"""Threads, memory, errors and settings."""

import ctypes
import gc
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lathe_onnxruntime
import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper
from support import Net, assert_close, check, lathe_session, plain_session


def small_network(*dims):
    net = Net()
    return net, net.model(net.conv(net.Relu(net.conv(net.input(*dims), 32, 48, 3)), 48, 32, 3))


def test_the_three_lines_of_the_docs(tmp_path):
    net, model = small_network(1, 32, 16, 16)
    (tmp_path / "model.onnx").write_bytes(model)
    options = onnxruntime.SessionOptions()
    lathe_onnxruntime.add_provider(options)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", options)
    feed = net.feed()
    assert session.get_providers()[0] == lathe_onnxruntime.NAME
    assert_close(session.run(None, feed), plain_session(model).run(None, feed))
    assert str(lathe_onnxruntime.report(tmp_path / "model.onnx")) == "Lathe takes 3 of 3 nodes: 2 Conv, 1 Relu"


@pytest.mark.skipif("LATHE_EXAMPLE" not in os.environ, reason="tests/run builds the example")
def test_the_same_library_loads_from_cpp(tmp_path):
    model = small_network(1, 32, 16, 16)[1]
    (tmp_path / "model.onnx").write_bytes(model)
    command = [os.environ["LATHE_EXAMPLE"], lathe_onnxruntime.library_path(), tmp_path / "model.onnx"]
    *report, result = subprocess.check_output(command, text=True).splitlines()
    expected = plain_session(model).run(None, {"x0": np.zeros((1, 32, 16, 16), np.float32)})[0].flat[0]
    assert report[-3:] == ["Conv\t\t", "Relu\t\t", "Conv\t\t"]
    assert float(result.split()[-1]) == pytest.approx(expected, rel=1e-4)


def test_new_sizes_pack_nothing(capfd):
    net, model = small_network("n", 32, "h", "w")
    session, plain = lathe_session(model, log_level=1)[0], plain_session(model)
    for size in [*range(1, 140), 1]:
        feed = net.feed(n=1 + size % 2, h=1 + size % 3, w=size)
        assert_close(session.run(None, feed), plain.run(None, feed))
    assert capfd.readouterr().err.count("Lathe: the steps are") == 1


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_it_uses_the_runtimes_threads_and_starts_none(threads, capfd):
    net, model = small_network(1, 32, 64, 64)
    feed = net.feed()
    expected = lathe_session(model)[0].run(None, feed)[0]
    session = lathe_session(model, threads, log_level=1)[0]
    before = len(list(Path("/proc/self/task").iterdir()))
    for _ in range(30):
        np.testing.assert_array_equal(session.run(None, feed)[0], expected)
    assert len(list(Path("/proc/self/task").iterdir())) == before
    planned = [
        int(line.partition("Lathe: planning for ")[2].split()[0])
        for line in capfd.readouterr().err.splitlines()
        if "planning for" in line
    ]
    assert max(planned) == min(threads, os.cpu_count()) or 2 <= max(planned) < threads


def test_runs_from_several_threads():
    net, model = small_network("n", 32, "h", "w")
    feeds = [net.feed(n=1, h=20, w=5 + i % 17) for i in range(200)]
    session, plain = lathe_session(model, threads=2)[0], plain_session(model)
    with ThreadPoolExecutor(6) as pool:
        for feed, result in zip(feeds, pool.map(lambda feed: session.run(None, feed), feeds)):
            assert_close(result, plain.run(None, feed))


def bytes_in_use():
    class Info(ctypes.Structure):
        _fields_ = (("counts", ctypes.c_size_t * 10),)

    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Info
    counts = mallinfo2().counts
    return counts[4] + counts[7]  # Mapped blocks, and those in the heaps.


def test_a_thousand_sessions_leak_nothing():
    net, model = small_network(1, 32, 8, 8)
    feed = net.feed()

    def used_after(count):
        for _ in range(count):
            lathe_session(model)[0].run(None, feed)
        return bytes_in_use()

    before = used_after(100)
    assert used_after(1000) - before < 400_000  # The runtime keeps up to 150 bytes a session by itself.


def test_a_wrong_input_is_an_error_and_the_session_goes_on():
    net, model = small_network(1, "c", 8, 8)
    session = lathe_session(model, threads=2)[0]
    with pytest.raises(Exception, match="must have 32 channels"):
        session.run(None, net.feed(c=31))
    feed = net.feed(c=32)
    assert_close(session.run(None, feed), plain_session(model).run(None, feed))


def test_a_branch_that_reads_the_providers_results():
    net = Net()
    x = net.linear(net.input(3, 64), 64, 64)
    gate = net.Sigmoid(x)

    def branch(op_type):
        node = helper.make_node(op_type, [gate], [op_type])
        return helper.make_graph([node], op_type, [], [helper.make_tensor_value_info(op_type, TensorProto.FLOAT, None)])

    y = net.If(net.input(dtype=bool), then_branch=branch("Neg"), else_branch=branch("Exp"))
    check(net, net.linear(net.Add(y, net.Mul(x, gate)), 64, 64), left=["If", "Neg", "Exp"])


def test_wrong_settings(tmp_path):
    model = small_network(1, 32, 8, 8)[1]
    with pytest.raises(TypeError, match="and got threads"):
        lathe_onnxruntime.add_provider(onnxruntime.SessionOptions(), threads="2")
    with pytest.raises(Exception, match="take must be 'faster' or 'all'"):
        lathe_session(model, take="some")
    with pytest.raises(Exception, match="'sse9' is not in this build"):
        lathe_session(model, instruction_set="sse9")
