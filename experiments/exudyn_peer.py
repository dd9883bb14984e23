"""A scenario's clamped cable in Exudyn, whose cables lie in the x-y plane."""

import exudyn
import numpy as np
from exudyn import itemInterface as items
from exudyn.beams import GenerateStraightLineANCFCable2D

import vmsim as vm


class ExudynRun:
    """Building it sets the model up; `run` gives the tip's x and y at the sample times."""

    def __init__(self, scenario: vm.Scenario, step: float, quadrature: int = 0) -> None:
        cable, run = scenario.effectors["cable"], scenario.run
        self.container = exudyn.SystemContainer()
        self.system = system = self.container.AddSystem()
        element = items.ObjectANCFCable2D(
            physicsMassPerLength=float(cable.mass / cable.length),
            physicsBendingStiffness=float(cable.bending_stiffness),
            physicsAxialStiffness=float(cable.axial_stiffness),
            useReducedOrderIntegration=quadrature,
        )
        nodes, *_ = GenerateStraightLineANCFCable2D(
            system,
            [0.0, 0.0, 0.0],
            [float(cable.length), 0.0, 0.0],
            cable.elements,
            element,
            massProportionalLoad=list(scenario.gravity.acceleration),
            fixedConstraintsNode0=[1, 1, 0, 1],
        )
        position = exudyn.OutputVariableType.Position
        self.sensor = system.AddSensor(
            items.SensorNode(nodeNumber=nodes[-1], outputVariableType=position, storeInternal=True)
        )
        system.Assemble()
        self.settings = settings = exudyn.SimulationSettings()
        settings.timeIntegration.endTime = run.duration
        settings.timeIntegration.numberOfSteps = round(run.duration / step)
        settings.timeIntegration.verboseMode = 0
        settings.timeIntegration.newton.useModifiedNewton = True
        settings.solutionSettings.writeSolutionToFile = False
        settings.solutionSettings.sensorsWritePeriod = run.sample
        settings.linearSolverType = exudyn.LinearSolverType.EigenSparse

    def run(self) -> np.ndarray:
        exudyn.SolveDynamic(self.system, self.settings)
        return self.system.GetSensorStoredData(self.sensor)[:, 1:3]
