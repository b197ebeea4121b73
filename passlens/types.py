"""The types of the objects inside a result, for annotations. docs/json.md describes their fields."""

from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.boundaries.rules import BoundaryCause
from passlens.passes.analysis.costs.origins import Action
from passlens.passes.analysis.placement import Ending
from passlens.passes.analysis.runs.partings import PartingCause
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.trace import Agreement, Cause, DialectName, FindingCode, FixKind, FixStatus, Mismatch, StepStatus
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.viz.reports.json.boundaries import Answer, Boundary, BoundaryFix, BoundarySite, SplittingOperator
from passlens.viz.reports.json.common import FailedStep, Node
from passlens.viz.reports.json.costs import Cost, Kernel, KernelCall, KernelPass, ModelOperator, SymbolicSize
from passlens.viz.reports.json.diff import Change, ChangeSite, ComparedFunctions, Parting, StepOfRuns
from passlens.viz.reports.json.explain import PatternPass
from passlens.viz.reports.json.numerics import (
    Difference,
    FirstDifference,
    ModelNode,
    QuantisationSteps,
    VerifiedImport,
    VerifiedStep,
)
from passlens.viz.reports.json.offload import (
    BoundaryDecision,
    CoverageCounts,
    Crossing,
    Decision,
    EntryChange,
    HostOperator,
    Offloaded,
    Operator,
    OperatorMiss,
    TargetShare,
)
from passlens.viz.reports.json.patterns import Check, Constant, Fix, Miss, Pattern
from passlens.viz.reports.json.reduce import ReducedCount
from passlens.viz.reports.json.steps import ChangedFunctions, Finding, Input, Module, Step
from passlens.viz.reports.json.suggest import Suggestion

__all__ = [
    "Agreement", "Answer", "Boundary", "BoundaryCause", "BoundaryDecision", "BoundaryFix", "BoundarySite", "Cause",
    "Change", "ChangeKind", "ChangeSite", "ChangedFunctions", "Check", "ComparedFunctions", "Constant",
    "CoverageCounts", "Crossing", "Decision", "DialectName", "Difference", "Ending", "EntryChange", "FailedStep",
    "FaultKind", "Finding", "FindingCode", "FirstDifference", "Fix", "FixKind", "FixStatus", "Goal", "HostOperator",
    "Input", "Mismatch", "Miss", "Module", "Node", "Offloaded", "Operator", "OperatorMiss", "Pattern", "ReducedCount",
    "SplittingOperator", "Step", "StepStatus", "Suggestion", "TargetShare", "QuantisationSteps", "VerifiedStep",
    "ModelNode", "PatternPass", "VerifiedImport",
    "Action", "Cost", "Kernel", "KernelCall", "KernelPass", "ModelOperator", "SymbolicSize",
    "Parting", "PartingCause", "StepOfRuns",
]  # fmt: skip
