"""What a model or a chat is told of a run."""

from hubbub.plugins.orchestration.pipelines.run import Run
from hubbub.schemas import Addressee, Part, Phrase, Requester, Text, encode

MAX_NOTICE = 20_000

HEADS = {
    "COMPLETED": Phrase("The pipeline {name} is done.", "流水线 {name} 已完成。"),
    "FAILED": Phrase("The pipeline {name} failed, at: {stages}.", "流水线 {name} 在这些阶段失败了：{stages}。"),
    "CANCELLED": Phrase("The pipeline {name} was cancelled.", "流水线 {name} 已取消。"),
}


def results(run: Run) -> dict[str, dict[str, object]]:
    """The outputs of the stages that no completed one builds on."""
    done = [stage for stage in run.pipeline.stages if stage.name in run.completed]
    used = {name for stage in done for name in stage.depends_on}
    return {stage.name: run.report.stages[stage.name].outputs for stage in done if stage.name not in used}


def notice(run: Run, requester: Requester) -> Part:
    """Errors are for the operator, so it names only the stages."""
    report = run.report
    failed = ", ".join(name for name, stage in report.stages.items() if stage.status == "FAILED")
    lines = [HEADS[report.status].format(name=report.name, stages=failed).to(requester.language)]
    for outputs in results(run).values() if report.status == "COMPLETED" else ():
        text = outputs.get("text")
        lines.append(text if isinstance(text, str) else encode(outputs).decode())
    return Part(
        id=f"pipeline/{report.run_id}",
        agent=requester.agent,
        chat=requester.chat,
        provenance=requester.provenance,
        segments=(Text("\n\n".join(lines)[:MAX_NOTICE]),),
        addressees=tuple(Addressee(sender_id=asker.id, name=asker.name) for asker in requester.askers),
    )
