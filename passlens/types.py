"""The types of the objects inside a result, for annotations. docs/json.md describes their fields."""

from passlens.passes.analysis.baselines.losses import LossKind
from passlens.passes.analysis.baselines.outcomes import ModelStatus
from passlens.passes.analysis.boundaries.reasons import Goal
from passlens.passes.analysis.boundaries.rules import BoundaryCause
from passlens.passes.analysis.costs.origins import Action
from passlens.passes.analysis.placement import Ending
from passlens.passes.analysis.runs.partings import PartingCause
from passlens.passes.graph.diff.change import ChangeKind
from passlens.passes.protocol.failures import Property, Unfinished
from passlens.passes.trace import Agreement, Cause, DialectName, FindingCode, FixKind, FixStatus, Mismatch, StepStatus
from passlens.passes.workflows.reduce.faults import FaultKind
from passlens.viz.reports.json.boundaries import (
    Answer,
    BoundariesReport,
    Boundary,
    BoundaryFix,
    BoundarySite,
    SplittingOperator,
)
from passlens.viz.reports.json.check import CheckedModel, HostDemand, ModelFigures, ModelLoss
from passlens.viz.reports.json.common import Node
from passlens.viz.reports.json.costs import Cost, Kernel, KernelCall, KernelPass, ModelOperator, SymbolicSize
from passlens.viz.reports.json.diff import Change, ChangeSite, ComparedFunctions, Parting, StepOfRuns
from passlens.viz.reports.json.explain import ExplainReport, PatternPass
from passlens.viz.reports.json.failures import Blame, FailedStep, FailingKernel, Matter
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
    CoverageReport,
    Crossing,
    Decision,
    EntryChange,
    HostOperator,
    Offloaded,
    Operator,
    OperatorMiss,
    TargetShare,
)
from passlens.viz.reports.json.patterns import Check, Constant, Fix, FunnelStage, Miss, Pattern
from passlens.viz.reports.json.reduce import ReducedCount
from passlens.viz.reports.json.steps import ChangedFunctions, Finding, Input, Module, Step
from passlens.viz.reports.json.suggest import Suggestion

__all__ = [
    "Action", "Agreement", "Answer", "Blame", "BoundariesReport", "Boundary", "BoundaryCause", "BoundaryDecision",
    "BoundaryFix", "BoundarySite", "Cause", "Change", "ChangeKind", "ChangeSite", "ChangedFunctions", "Check",
    "CheckedModel", "ComparedFunctions", "Constant", "Cost", "CoverageCounts", "CoverageReport", "Crossing", "Decision",
    "DialectName", "Difference", "Ending", "EntryChange", "ExplainReport", "FailedStep", "FailingKernel", "FaultKind",
    "Finding", "FindingCode", "FirstDifference", "Fix", "FixKind", "FixStatus", "FunnelStage", "Goal", "HostDemand",
    "HostOperator", "Input", "Kernel", "KernelCall", "KernelPass", "LossKind", "Matter", "Mismatch", "Miss",
    "ModelFigures", "ModelLoss", "ModelNode", "ModelOperator", "ModelStatus", "Module", "Node", "Offloaded", "Operator",
    "OperatorMiss", "Parting", "PartingCause", "Pattern", "PatternPass", "Property", "QuantisationSteps",
    "ReducedCount", "SplittingOperator", "Step", "StepOfRuns", "StepStatus", "Suggestion", "SymbolicSize",
    "TargetShare", "Unfinished", "VerifiedImport", "VerifiedStep",
]  # fmt: skip
