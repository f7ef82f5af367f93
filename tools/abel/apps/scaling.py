"""An application as a subject for the model, with a client for each core."""

from abel.apps.catalog import Application
from abel.scale.subjects import Job, Subject


def subject(application: Application, quick: bool) -> Subject:
    def job_for(cores: int) -> Job:
        units = application.units_for(cores, quick)
        return Job(application.command(units), application.files(units), units)

    return Subject(application.name, job_for, span=None)
