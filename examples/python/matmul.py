"""A convfuzz backend: numpy's matrix product as a pointwise convolution.

convfuzz backends --check --worker 'python matmul.py'
convfuzz fuzz --worker 'python matmul.py'
"""

import numpy as np

from convfuzz import limits
from convfuzz.backend import Backend, Description, Operator, Options, Progress, Variant
from convfuzz.problem import Problem
from convfuzz.serve import serve
from convfuzz.tensor import Array

LIMITS = [
    limits.only_dtypes("it takes f32", "f32"),
    limits.Limit("it has one type", "mixed_weights", "mixed_output"),
    limits.Limit("it is a matrix product", "spatial_kernel", "strided", "padded", "grouped"),
    limits.Limit("it is one operator", "transposed", "bias", "before=pad", "followed"),
]


class Product(Operator):
    def __init__(self, problem: Problem) -> None:
        self.weight = problem.weight.values.reshape(problem.conv.out_channels, -1)
        self.inputs = problem.inputs

    def run(self, index: int) -> list[Array]:
        return [np.einsum("oc,nc...->no...", self.weight, self.inputs[index].values)]


class Matmul(Backend):
    def describe(self, options: Options) -> Description:
        return Description("matmul", np.__version__, [Variant(avoid=limits.avoid(LIMITS))])

    def prepare(self, problem: Problem, variant: Options, progress: Progress) -> Operator:
        limits.enforce(LIMITS, problem)
        return Product(problem)


serve(Matmul())
