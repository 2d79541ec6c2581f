import numba
import numpy as np
import pytest

from chunkserve.compiler.jit import routine
from chunkserve.compiler.linking import KernelCompiler


def test_a_callee_gets_no_machine_code_and_serves_a_kernel_and_then_a_hosts_own_function():
    @routine
    def zeros(count):
        return np.zeros(count, np.int8)

    def count_zeros(count):
        return len(zeros(count))

    ours = numba.njit(count_zeros, pipeline_class=KernelCompiler)
    assert ours(3) == 3
    [callee] = zeros.overloads.values()
    assert callee.library.get_pointer_to_function(callee.fndesc.llvm_func_name) == 0

    hosts = numba.njit(lambda count: np.zeros(count, np.int8))
    assert hosts(2).tolist() == [0, 0]
    for function in (ours, hosts):
        with pytest.raises(ValueError, match="negative dimensions"):
            function(-1)
