# Generated from the OpenAPI document by clients/generate.sh. Do not edit.

from __future__ import annotations

from typing import Any, Literal, NotRequired, TypeAlias, TypedDict


class Assertion(TypedDict):
    kind: NotRequired[Literal['profile', 'preference', 'rule', 'goal', 'decision']]
    """The default is read from the text."""
    project: NotRequired[str]
    rule: NotRequired[Literal['safety', 'access', 'diet', 'prohibition', 'instruction']]
    """Makes it a rule of this kind."""
    speaker: NotRequired[str]
    """Whom it is about, where several talk."""
    text: str
    """One statement, in any language."""
    time: NotRequired[str]
    """Since when it holds. The default is now."""
    user: str


class BriefingQuery(TypedDict):
    max_chars: NotRequired[int]
    """The block's budget in code points. The default is 2,000."""
    now: NotRequired[str]
    output: NotRequired[str]
    """What a command printed. The block then holds only what resolved its errors before."""
    project: NotRequired[str]
    session: NotRequired[str]
    """The session that starts. If it has messages, as after a compaction, its own handoff is given."""
    user: str


class Command(TypedDict):
    line: str
    """As it is most often written."""
    purpose: NotRequired[Literal['format', 'lint', 'build', 'test', 'check']]
    runs: int
    """How often it passed."""
    sessions: int
    """In how many sessions."""
    sources: list[str] | None
    """The callers' ids of a run from each session, newest first."""
    time: str
    """When it last passed."""


Conflict = TypedDict(
    'Conflict',
    {
        'earlier': str,
        'is': str,
        'later': str,
        'resolved': bool,
        'score': float,
        'was': str,
    },
)


class Contract(TypedDict):
    broken: NotRequired[list[str] | None]
    """Why the pass changed nothing."""
    checked: int
    """Facts, rules, pins, items of task state and references that were checked."""
    ok: bool


class CurvePoint(TypedDict):
    strength: float
    time: str


class Dropped(TypedDict):
    id: str
    reason: Literal[
        'irrelevant',
        'unlikely',
        'lookalike',
        'duplicate',
        'k',
        'budget',
        'rules',
        'aside',
        'briefed',
    ]


Edge = TypedDict(
    'Edge',
    {
        'from': str,
        'project': NotRequired[str],
        'sources': list[str] | None,
        'time': str,
        'to': str,
        'type': str,
    },
)


class Entity(TypedDict):
    kind: Literal['speaker', 'name', 'role', 'goal', 'concept']
    name: str


class Episode(TypedDict):
    action: NotRequired[str]
    """The step or tool call that this message is."""
    archived: NotRequired[bool]
    """All or part of its text has faded to the archive."""
    ephemeral: NotRequired[bool]
    """Accept the message and store nothing of it."""
    id: NotRequired[str]
    """The caller's own id, unique within the user. Sending it again is a no-op."""
    metadata: NotRequired[dict[str, Any]]
    origin: NotRequired[Literal['note', 'manual']]
    """Set on an agent's note, or on a fact asserted by hand."""
    outcome: NotRequired[str]
    project: NotRequired[str]
    """What the message says holds only in this project."""
    ref: str
    """remrag's own global, URL-safe id."""
    role: NotRequired[Literal['user', 'assistant', 'tool', 'system']]
    """The default is user."""
    session: NotRequired[str]
    speaker: NotRequired[str]
    """The person talking, where several do."""
    stored: str
    """When it arrived."""
    tags: NotRequired[list[str] | None]
    text: str
    """At most 1 MB."""
    time: NotRequired[str]
    """When it was said. The default is now; without an offset it is UTC."""
    updated: str
    """When it was last corrected, or else when it arrived."""
    user: str
    """Whose memory this is."""
    version: int
    """1, plus the number of corrections."""


class Erasure(TypedDict):
    all: NotRequired[bool]
    copies: NotRequired[bool]
    """Erase the messages' duplicates and echoes too."""
    dry_run: NotRequired[bool]
    """Say what would happen, and change nothing."""
    ids: NotRequired[list[str] | None]
    user: str


class Evidence(TypedDict):
    id: str
    """remrag's own id of the memory."""
    layer: str
    origin: NotRequired[str]
    """Set on an agent's note, or on a fact asserted by hand."""
    outdated: NotRequired[bool]
    """A later statement replaced it."""
    parts: NotRequired[dict[str, float]]
    """With explain, what each feature added to the score."""
    role: NotRequired[str]
    score: float
    """The estimated chance that it is relevant. It is 0 for what the block holds whatever the query."""
    sources: list[str] | None
    """The callers' message ids, best first."""
    speaker: NotRequired[str]
    steps: NotRequired[list[str] | None]
    """A procedure's ordered step names."""
    text: str
    time: str
    warrant: str


class Exclusion(TypedDict):
    excluded: bool | None
    """While true, nothing is stored or recalled in the project."""
    project: str
    user: str


class Fact(TypedDict):
    about: NotRequired[str]
    """Whom it is about: the subject, or one of their people, such as "sister Ilse"."""
    asked: NotRequired[str]
    """The question that a short answer was given to."""
    attribute: NotRequired[str]
    """What it tells of them, such as home, employer or pet."""
    basis: str
    confidence: float
    """From 0 to 1. It grows with each restatement."""
    corrected: NotRequired[bool]
    """It was a mistake, which the fact that replaced it corrects."""
    hidden_by: NotRequired[str]
    """The caller's id of the message that asked for it to be forgotten."""
    id: str
    inferred_end: NotRequired[bool]
    """It is replaced only on a language model's word."""
    kind: str
    negative: NotRequired[bool]
    """It denies, dislikes, forbids or ends something."""
    pinned: NotRequired[bool]
    project: NotRequired[str]
    quote: NotRequired[str]
    """The words that an inferred fact rests on."""
    replaced_by: NotRequired[str]
    replaces: NotRequired[str]
    """The id of the fact that this one closed."""
    rule: NotRequired[str]
    sources: list[str] | None
    """The callers' ids of the messages that say it, oldest first."""
    status: str
    subject: str
    """"user", "assistant", or the speaker where several talk."""
    text: str
    """The words as they were said, unless the fact is inferred."""
    valid_from: str
    valid_to: NotRequired[str]
    """When it ended or, if it holds for a time, will end."""
    value: NotRequired[str]
    """At most 8 words, copied from its source."""


class Fading(TypedDict):
    chars: int
    """The length of the whole message."""
    id: str
    into: NotRequired[str]
    """The message that a duplicate was merged into."""
    kept: int
    """The length that stays active."""
    reason: str
    strength: float
    """Of the strongest passage that faded."""
    text: str
    """The start of what left the indexes."""


class Feedback(TypedDict):
    time: NotRequired[str]
    """The default is now."""
    trace_id: NotRequired[str]
    """The query's. With it, sending the same feedback twice counts once, and memories that help together become linked."""
    used: NotRequired[list[str] | None]
    """The ids of evidence or messages that helped."""
    user: str
    wrong: NotRequired[list[str] | None]
    """The ids of those that misled."""


class Fix(TypedDict):
    command: NotRequired[str]
    """Absent if a person pasted the errors."""
    errors: list[str] | None
    """The lines that report it."""
    explanation: NotRequired[str]
    """In the assistant's own words."""
    failed: str
    failure: str
    """The caller's id of the output or prompt that shows it."""
    files: NotRequired[list[str] | None]
    """Those that were changed meanwhile."""
    passed: NotRequired[str]
    """The command that passed, if it was written otherwise."""
    ran: NotRequired[list[str] | None]
    """The commands that were run meanwhile."""
    resolved: str
    session: str
    sources: list[str] | None


class GrowthPoint(TypedDict):
    active_chars: int
    """The length of the text that the indexes cover."""
    archived: int
    """Each counts from the last sleep that took part of it."""
    edges: int
    """Distinct relations in the graph."""
    facts: int
    """Those that held then."""
    messages: int
    procedures: int
    """Each counts from when it was told, or done for the second time."""
    said_chars: int
    """The length of all messages as they were said."""
    sessions: int
    """Those begun by then."""
    summaries: int
    """Each counts from the first sleep after its first source."""
    time: str


class Health(TypedDict):
    backlogs: dict[str, int]
    """What waits in each queue: encoding, rereading, batches, erasures, webhooks, and each index on a server."""
    parts: dict[str, str]
    """For each back end: ok, or what is wrong."""
    pending: int
    """Messages in the encoding backlog."""
    ready: bool
    """The store is open and the model loaded."""
    status: Literal['ok', 'degraded', 'unavailable']


class ImportancePart(TypedDict):
    name: Literal['content', 'recurrence', 'utility', 'recency', 'confidence', 'future']
    value: float
    weight: float


class Imported(TypedDict):
    added: int
    corrected: int
    """Memories that the file changed."""
    duplicates: int
    """Messages that were stored already."""
    formats: list[str] | None
    """The formats that were recognized."""
    pending: int
    """How many messages of these users are not yet in every index."""
    reasons: dict[str, int]
    """What was skipped, counted by reason."""
    redacted: NotRequired[dict[str, int]]
    skipped: int
    warnings: NotRequired[list[str] | None]


class LLMUsage(TypedDict):
    calls: int
    """All requests ever made, retries included."""
    calls_today: int
    failure: NotRequired[str]
    """What went wrong with the last call, if anything."""
    failures: int
    """Calls that ended in an error or a refused reply."""
    input_tokens: int
    max_calls: int
    """The cap for one day in UTC."""
    model: str
    output_tokens: int


class Line(TypedDict):
    ids: NotRequired[list[str] | None]
    """The memories that it comes from."""
    n: int
    """Its place in the prompt, from 0."""
    reason: Literal[
        'profile',
        'safety',
        'rule',
        'omitted',
        'command',
        'decision',
        'handoff',
        'progress',
        'fix',
        'change',
        'procedure',
        'match',
        'outdated',
        'replacement',
        'outcome',
        'context',
        'task',
        'turn',
    ]
    score: NotRequired[float]
    warrant: NotRequired[str]
    """With score, that of a match."""


Merger = TypedDict(
    'Merger',
    {
        'from': str,
        'into': str,
    },
)


class Message(TypedDict):
    action: NotRequired[str]
    """The step or tool call that this message is."""
    ephemeral: NotRequired[bool]
    """Accept the message and store nothing of it."""
    id: NotRequired[str]
    """The caller's own id, unique within the user. Sending it again is a no-op."""
    metadata: NotRequired[dict[str, Any]]
    origin: NotRequired[Literal['note', 'manual']]
    """Set on an agent's note, or on a fact asserted by hand."""
    outcome: NotRequired[str]
    project: NotRequired[str]
    """What the message says holds only in this project."""
    role: NotRequired[Literal['user', 'assistant', 'tool', 'system']]
    """The default is user."""
    session: NotRequired[str]
    speaker: NotRequired[str]
    """The person talking, where several do."""
    tags: NotRequired[list[str] | None]
    text: str
    """At most 1 MB."""
    time: NotRequired[str]
    """When it was said. The default is now; without an offset it is UTC."""
    user: str
    """Whose memory this is."""


class NextQuery(TypedDict):
    as_of: NotRequired[str]
    project: NotRequired[str]
    session: NotRequired[str]
    steps: NotRequired[list[str] | None]
    """Steps taken beyond those that the session's messages show."""
    tags: NotRequired[list[str] | None]
    user: str


class Node(TypedDict):
    aliases: NotRequired[list[str] | None]
    id: str
    """Its name in lower case, without accents or punctuation."""
    kind: Literal['speaker', 'name', 'role', 'goal', 'concept']
    name: str


class Noted(TypedDict):
    missing: NotRequired[list[str] | None]
    """The given ids that name no message or summary of this user's."""
    restored: NotRequired[int]
    """Used messages that came back from the archive."""
    used: int
    wrong: int


class Outlook(TypedDict):
    fades: NotRequired[str]
    """The first sleep from this time on archives it."""
    part: NotRequired[str]
    """The start of what fades then, if that is not all that is left."""
    stays: NotRequired[
        Literal['pinned', 'rule', 'fact', 'task', 'long', 'strong', 'faded']
    ]
    """Why nothing more will fade."""


class Owner(TypedDict):
    user: str


class PageCommand(TypedDict):
    items: list[Command] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageEpisode(TypedDict):
    items: list[Episode] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageFact(TypedDict):
    items: list[Fact] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageFix(TypedDict):
    items: list[Fix] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageString(TypedDict):
    items: list[str] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class Problem(TypedDict):
    detail: str
    """The cause and the next step."""
    field: NotRequired[str]
    """The field at fault, such as messages[2].time."""
    status: int
    title: str


class Profile(TypedDict):
    facts: list[Fact] | None
    """The facts that the prompt holds, the most important first."""
    prompt: str
    """The block to put in a system prompt. Empty if nothing is known."""


class Project(TypedDict):
    excluded: bool
    """While true, nothing is stored or recalled in it."""
    folders: list[str] | None
    """The working folders that lead to it."""
    last: NotRequired[str]
    """When its latest message was said."""
    messages: int
    name: str
    remotes: list[str] | None
    """The Git remotes that lead to it."""


class ProjectMove(TypedDict):
    project: str
    to: str
    user: str


class ProjectRef(TypedDict):
    project: str
    user: str


class Query(TypedDict):
    as_of: NotRequired[str]
    """Answer from what had been said by then."""
    effort: NotRequired[Literal['fast', 'deep']]
    explain: NotRequired[bool]
    """Give each item the parts of its score."""
    fill: NotRequired[bool]
    """Use the whole budget, and do not stop where the evidence stops mattering."""
    k: NotRequired[int]
    """The most items of evidence. The default is 10."""
    max_chars: NotRequired[int]
    """The block's budget in code points. The default is 2,000, unless max_tokens is given."""
    max_tokens: NotRequired[int]
    """The block's budget in tokens."""
    now: NotRequired[str]
    """The reference for ages and for words like "last week"."""
    profile: NotRequired[bool]
    """Lead the block with the user's profile."""
    project: NotRequired[str]
    session: NotRequired[str]
    """Adds this session's working memory to the block."""
    tags: NotRequired[list[str] | None]
    """Only memories that have all of these."""
    text: str
    user: str
    without: NotRequired[list[str] | None]
    """Signals to leave out: vectors, keywords, graph, facts, importance, archive."""


class Ranked(TypedDict):
    id: str
    in_block: bool
    parts: NotRequired[dict[str, float]]
    """The largest parts of the score."""
    score: float
    warrant: str


class Receipt(TypedDict):
    added: int
    duplicates: int
    ids: list[str] | None
    """For each message the caller's id, or else a new one. Blank for one that was skipped."""
    pending: int
    """How many are not yet in every index."""
    redacted: NotRequired[dict[str, int]]
    """What was taken out of the messages, by kind."""
    skipped: NotRequired[int]
    """Messages that were meant to leave nothing behind."""
    warnings: NotRequired[list[str] | None]


class Reinforcement(TypedDict):
    kind: Literal['recalled', 'used', 'wrong', 'restored', 'pinned']
    pending: NotRequired[bool]
    """It counts from the next sleep, so that asking does not change the answer."""
    time: str


Relation = TypedDict(
    'Relation',
    {
        'from': Entity,
        'to': Entity,
        'type': str,
    },
)


class Restoration(TypedDict):
    all: NotRequired[bool]
    ids: NotRequired[list[str] | None]
    user: str


class Restored(TypedDict):
    missing: NotRequired[list[str] | None]
    """The given ids that name no message of this user's."""
    pending: int
    """How many are found by keyword only, until the embedder is back."""
    restored: int


class Revision(TypedDict):
    text: str
    time: str
    """When this wording was stored."""
    version: int


class Scored(TypedDict):
    id: str
    score: float


Search = TypedDict(
    'Search',
    {
        'archive': NotRequired[bool],
        'as_of': NotRequired[str],
        'cursor': NotRequired[str],
        'edge': NotRequired[str],
        'entity': NotRequired[str],
        'from': NotRequired[str],
        'layer': NotRequired[
            Literal['working', 'episodic', 'semantic', 'procedural', 'graph']
        ],
        'limit': NotRequired[int],
        'now': NotRequired[str],
        'pattern': NotRequired[str],
        'project': NotRequired[str],
        'regexp': NotRequired[bool],
        'session': NotRequired[str],
        'tags': NotRequired[list[str] | None],
        'text': NotRequired[str],
        'to': NotRequired[str],
        'user': str,
    },
)


class Settlement(TypedDict):
    earlier: str
    """The id of the earlier fact."""
    later: str
    """The id of the later fact."""
    replaces: NotRequired[bool]
    """The later replaces the earlier. The default is that both hold."""
    user: str


class SleepRequest(TypedDict):
    dry_run: NotRequired[bool]
    """Report what would happen, and change nothing."""
    now: NotRequired[str]
    """The reference for ages. The default is the clock."""
    user: NotRequired[str]
    """Left out, every user of the tenant."""


class Span(TypedDict):
    end: int
    start: int


class Stats(TypedDict):
    active_chars: int
    """The length of all text that the keyword and vector indexes cover."""
    archived: int
    commitments: int
    """The assistant's open ones."""
    facts: int
    """Those that hold about people, in any project."""
    language_advice: NotRequired[str]
    """Present if the latest messages are mostly not in English, and the models in use read nothing else. It says how to switch."""
    llm: NotRequired[LLMUsage]
    """Present if an LLM is configured, unless the key is bound to a user or to another tenant than the default."""
    messages: int
    """All that are stored, archived ones too."""
    model: str
    """The embedding model, or none."""
    pending: int
    """Messages that are not yet in every index."""
    procedures: int
    rereading: int
    """Messages that wait for a newer reader. What the older one made of them holds meanwhile."""
    set_aside: NotRequired[int]
    """Messages that made encoding fail. They are found by keyword, and tried again hourly."""
    summaries: int
    users: int
    warrants: dict[str, int]
    """How many items of evidence have been served under each warrant."""


class Step(TypedDict):
    name: str
    optional: NotRequired[bool]
    share: NotRequired[float]
    """The share of recent runs that took it. Absent if the procedure was told."""


class Summary(TypedDict):
    id: str
    inferred: NotRequired[bool]
    """A language model wrote it. Otherwise it quotes its sources."""
    outdated: NotRequired[list[str] | None]
    """The lines of its text that no longer hold."""
    project: NotRequired[str]
    quotes: NotRequired[list[str] | None]
    """The words of its sources that an inferred summary rests on."""
    session: NotRequired[str]
    since: str
    """The time of its first source."""
    sources: list[str] | None
    """The callers' message ids, the most typical first."""
    tags: NotRequired[list[str] | None]
    """Those that all of its sources have."""
    text: str
    time: str
    """The time of its last source."""
    title: str
    x: float
    """With y, a place from -1 to 1 on a map where like topics lie close."""
    y: float


class SummaryNote(TypedDict):
    id: str
    message: NotRequired[str]
    """If none does: the id of that message, whose start the title is."""
    reason: str
    sources: int
    successor: NotRequired[str]
    """If it is gone: the summary that now covers its most typical message, whose title this is."""
    title: str


class Switch(TypedDict):
    on: bool | None
    """While false, nothing of the user's is stored or recalled."""
    user: str


class Task(TypedDict):
    approvals: NotRequired[list[str] | None]
    """Pending approvals."""
    constraints: NotRequired[list[str] | None]
    decisions: NotRequired[list[str] | None]
    """Open decisions."""
    goal: NotRequired[str]
    paths: NotRequired[list[str] | None]
    """Touched paths."""


class Trace(TypedDict):
    degraded: NotRequired[list[str] | None]
    dropped: NotRequired[list[Dropped] | None]
    """The best candidates that are not in the block, with all such in signals and ranked."""
    id: str
    lines: NotRequired[list[Line] | None]
    """Why each line of the prompt is there, less its headings."""
    prompt: str
    query: Query
    ranked: list[Ranked] | None
    """The head of the evidence."""
    reading: NotRequired[list[str] | None]
    """What was recognized in the query, such as a date range."""
    signals: dict[str, list[Scored] | None]
    """Each signal's best candidates, on its own scale."""
    silence: NotRequired[
        Literal['budget', 'filter', 'unneeded', 'unlikely', 'irrelevant']
    ]
    """Why nothing was recalled, beside rules and the session."""
    time: str
    timings: dict[str, float]
    """Milliseconds by stage."""


class GetArchiveParameters(TypedDict):
    user: str
    text: NotRequired[str]
    """Words to look for. Left out, the archive is listed in order of arrival."""
    project: NotRequired[str]
    """Only this project's messages."""
    tags: NotRequired[list[str] | None]
    """Only messages that have all of these."""
    limit: NotRequired[int]
    """The default is 100, and the most is 1,000."""
    cursor: NotRequired[str]
    """The next of the page before."""


class GetCheckpointsParameters(TypedDict):
    user: str


class GetCommandsParameters(TypedDict):
    user: str
    project: str
    limit: NotRequired[int]
    """How many of the latest sessions to go by. The default is 20, and the most is 200."""


class GetDoubtsParameters(TypedDict):
    user: str
    project: NotRequired[str]
    limit: NotRequired[int]
    """The default is 100."""


class GetExportParameters(TypedDict):
    user: str


class GetFactsParameters(TypedDict):
    user: str
    project: NotRequired[str]
    """Adds that project's facts to those that have none."""
    as_of: NotRequired[str]
    """The facts as they stood then."""
    kind: NotRequired[
        Literal['profile', 'preference', 'rule', 'goal', 'decision', 'commitment']
    ]
    """The default is every kind but commitment."""
    subject: NotRequired[str]
    """Only the facts about this speaker, or about "user"."""
    history: NotRequired[bool]
    """Adds the facts that no longer hold."""
    status: NotRequired[
        Literal['current', 'replaced', 'retracted', 'expired', 'hidden', 'open', 'done']
    ]
    """Only the facts with this status, whether or not they hold."""
    limit: NotRequired[int]
    """The default is 100, and the most is 1,000."""
    cursor: NotRequired[str]
    """The next of the page before."""


class GetFactsByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class PatchFactsByIdParameters(TypedDict):
    id: str
    """The caller's id, or remrag's own."""


class PatchFactsByIdRequest(TypedDict):
    text: str
    """What holds instead."""
    time: NotRequired[str]
    """Since when. The default is now."""
    user: str


class DeleteFactsByIdPinParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class PostFactsByIdPinParameters(TypedDict):
    id: str
    """The caller's id, or remrag's own."""


class PostFactsByIdPinRequest(TypedDict):
    user: str


class DeleteFactsByIdRetractParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class PostFactsByIdRetractParameters(TypedDict):
    id: str
    """The caller's id, or remrag's own."""


class PostFactsByIdRetractRequest(TypedDict):
    user: str


class GetFactsByIdTimelineParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetFixesParameters(TypedDict):
    user: str
    project: str
    limit: NotRequired[int]
    """How many of the latest sessions to go by. The default is 20, and the most is 200."""


class GetGraphParameters(TypedDict):
    user: str
    entity: NotRequired[str]
    """The centre. The default is the user."""
    depth: NotRequired[int]
    """How many hops from the centre, at most 3. The default is 2."""
    limit: NotRequired[int]
    """The most edges, at most 1,000. The default is 100."""
    project: NotRequired[str]
    tags: NotRequired[list[str] | None]
    as_of: NotRequired[str]


class GetGrowthParameters(TypedDict):
    user: str


class GetHandoffsParameters(TypedDict):
    user: str
    project: str
    limit: NotRequired[int]
    """How many of the latest sessions to go by. The default is 20, and the most is 200."""


class PostImportParameters(TypedDict):
    user: NotRequired[str]
    """Store everything under this user, whomever the file names."""
    project: NotRequired[str]
    """The project of messages that name none."""
    tags: NotRequired[list[str] | None]
    """Added to every message."""
    zone: NotRequired[str]
    """The zone of times without an offset, such as Europe/Oslo or +02:00. The default is UTC."""
    date_order: NotRequired[Literal['dmy', 'mdy']]
    """How to read 01/02/2024, where the file's other dates do not tell."""
    dry_run: NotRequired[bool]
    """Check and count, but store nothing."""
    wait: NotRequired[bool]
    """Reply only once the messages are in every index."""


class GetImportanceParameters(TypedDict):
    user: str
    now: NotRequired[str]
    weakest: NotRequired[bool]
    """Start from the weakest."""
    project: NotRequired[str]
    """Only this project's messages, and those of none."""
    limit: NotRequired[int]
    """The default is 100, and the most is 1,000."""
    cursor: NotRequired[str]
    """The next of the page before."""


class GetMessagesParameters(TypedDict):
    user: str
    session: NotRequired[str]
    project: NotRequired[str]
    role: NotRequired[Literal['user', 'assistant', 'tool', 'system']]
    tags: NotRequired[list[str] | None]
    """Only messages that have all of these."""
    newest: NotRequired[bool]
    """Start from the last to arrive."""
    limit: NotRequired[int]
    """The default is 100, and the most is 1,000."""
    cursor: NotRequired[str]
    """The next of the page before."""


class DeleteMessagesByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetMessagesByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class PatchMessagesByIdParameters(TypedDict):
    id: str
    """The caller's id, or remrag's own."""


class PatchMessagesByIdRequest(TypedDict):
    metadata: NotRequired[dict[str, Any]]
    tags: NotRequired[list[str] | None]
    text: NotRequired[str]
    user: str


class GetMessagesByIdHistoryParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetMessagesByIdImportanceParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""
    now: NotRequired[str]


class DeleteMessagesByIdPinParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class PostMessagesByIdPinParameters(TypedDict):
    id: str
    """The caller's id, or remrag's own."""


class PostMessagesByIdPinRequest(TypedDict):
    user: str


class GetProceduresParameters(TypedDict):
    user: str
    project: NotRequired[str]
    tags: NotRequired[list[str] | None]
    as_of: NotRequired[str]


class GetProceduresByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetProfileParameters(TypedDict):
    user: str
    project: NotRequired[str]
    """Adds that project's facts to those that have none."""
    max_chars: NotRequired[int]
    """The prompt's budget in code points. The default is 1,000."""


class GetProjectsParameters(TypedDict):
    user: str


class PostProxyChatCompletionsRequest(TypedDict):
    pass


class PostProxyChatCompletionsResponse(TypedDict):
    pass


class PostProxyMessagesRequest(TypedDict):
    pass


class PostProxyMessagesResponse(TypedDict):
    pass


class PostProxyResponsesRequest(TypedDict):
    pass


class PostProxyResponsesResponse(TypedDict):
    pass


class DeleteSessionsBySessionParameters(TypedDict):
    user: str
    session: str


class GetSessionsBySessionParameters(TypedDict):
    user: str
    session: str


class PatchSessionsBySessionParameters(TypedDict):
    session: str


class PatchSessionsBySessionRequest(TypedDict):
    approvals: NotRequired[list[str] | None]
    """Pending approvals to add."""
    constraints: NotRequired[list[str] | None]
    """Constraints to add."""
    decisions: NotRequired[list[str] | None]
    """Open decisions to add."""
    goal: NotRequired[str]
    note: NotRequired[str]
    """A line to add to the scratchpad."""
    paths: NotRequired[list[str] | None]
    """Touched paths to add."""
    remove: NotRequired[list[str] | None]
    """Decisions, approvals, paths or constraints that are settled."""
    scratchpad: NotRequired[str]
    """Replaces the scratchpad."""
    user: str


class PostSessionsBySessionCheckpointParameters(TypedDict):
    session: str


class PostSessionsBySessionCheckpointRequest(TypedDict):
    user: str


class PostSessionsBySessionFoldParameters(TypedDict):
    session: str


class PostSessionsBySessionFoldRequest(TypedDict):
    user: str


class PostSessionsBySessionResumeParameters(TypedDict):
    session: str


class PostSessionsBySessionResumeRequest(TypedDict):
    id: str
    """The checkpoint's id."""
    user: str


class GetSleepsParameters(TypedDict):
    user: str


class GetSleepsByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetStatsParameters(TypedDict):
    user: NotRequired[str]


class GetSummariesParameters(TypedDict):
    user: str


class GetSummariesByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetTracesParameters(TypedDict):
    user: str


class GetTracesByIdParameters(TypedDict):
    user: str
    id: str
    """The caller's id, or remrag's own."""


class GetUsersParameters(TypedDict):
    limit: NotRequired[int]
    """The default is 100, and the most is 1,000."""
    cursor: NotRequired[str]
    """The next of the page before."""


class GetUsersByUserMemoryParameters(TypedDict):
    user: str


class PutUsersByUserMemoryParameters(TypedDict):
    user: str


class PutUsersByUserMemoryRequest(TypedDict):
    on: bool | None
    """While false, nothing of the user's is stored or recalled."""


class Answer(TypedDict):
    degraded: list[str] | None
    """Each source that failed or was skipped."""
    evidence: list[Evidence] | None
    """Best match first."""
    prompt: str
    """The block to put in the agent's prompt. Empty if nothing is relevant."""
    redacted: NotRequired[dict[str, int]]
    """What was taken out of the query, by kind."""
    trace_id: str


class Batch(TypedDict):
    messages: list[Message] | None
    wait: NotRequired[bool]
    """Reply only once the messages are in every index."""


class Checkpoint(TypedDict):
    id: str
    scratchpad: NotRequired[str]
    session: str
    task: Task
    time: str


class Doubt(TypedDict):
    earlier: Fact
    later: Fact
    score: float
    """The estimated chance that the later replaces the earlier."""


class Erased(TypedDict):
    closed: NotRequired[list[Fact] | None]
    """The facts that stay stored, and stop holding."""
    dry_run: NotRequired[bool]
    """Nothing was changed."""
    duplicates: NotRequired[list[str] | None]
    """The callers' ids of other messages that say the same, merged or not. They go only with copies."""
    echoes: NotRequired[list[str] | None]
    """The callers' ids of replies that repeat the words. They go only with copies."""
    erased: int
    """How many memories are gone: those that were found, and any copies that were taken."""
    facts: NotRequired[list[Fact] | None]
    """The facts that go with the messages. Only a dry run gives them, since they hold the words."""
    ids: list[str] | None
    """The given ids that were found."""
    messages: NotRequired[list[str] | None]
    """The callers' ids of all the messages that go, in order of arrival."""
    missing: NotRequired[list[str] | None]
    """The given ids that name nothing of this user's."""
    pending: list[str] | None
    """The indexes that still hold a copy. It is hidden already, and removed later."""
    remaining: NotRequired[list[Fact] | None]
    """The facts of those messages that stay, because others state them too."""
    reopened: NotRequired[list[Fact] | None]
    """The facts that hold again, now that what closed them is gone."""


class Event(TypedDict):
    action: NotRequired[str]
    """The message's own action, or else the verb in its base form."""
    actor: NotRequired[str]
    entities: NotRequired[list[str] | None]
    """The names in the clause."""
    intent: Literal[
        'states', 'prefers', 'forbids', 'wants', 'asks', 'instructs', 'small_talk'
    ]
    negated: NotRequired[bool]
    object: NotRequired[str]
    outcome: NotRequired[str]
    """The message's own outcome, or else success, failure or planned."""
    span: Span
    """The bytes of its sentence."""
    time: str
    """The start of the days that the clause names, or else when it was said."""
    until: NotRequired[str]
    """The end of the days that the clause names."""


class Folded(TypedDict):
    checkpoint: NotRequired[str]
    """Holds the whole scratchpad, if that was cut."""
    contract: Contract
    earlier: NotRequired[list[str] | None]
    """What folding kept of all its turns."""
    expires: NotRequired[str]
    redacted: NotRequired[dict[str, int]]
    """What was taken out of a change, by kind."""
    scratchpad: NotRequired[str]
    session: str
    task: Task
    turns: list[Episode] | None
    """The last turns, oldest first."""


class Graph(TypedDict):
    degraded: NotRequired[list[str] | None]
    """Each source that failed or was skipped."""
    edges: list[Edge] | None
    """Nearest to the centre first."""
    nodes: list[Node] | None
    truncated: bool
    """There are more edges within this depth."""


class Growth(TypedDict):
    points: list[GrowthPoint] | None
    """Oldest first. The last is the store as it stands."""
    sleeps: list[str] | None
    """The now of each sleep whose report is kept, unless it was undone. Oldest first."""


class Handoff(TypedDict):
    asked: NotRequired[list[str] | None]
    """The start of each prompt, in order."""
    branch: NotRequired[str]
    commits: NotRequired[list[str] | None]
    """The commits and pull requests that were made, the latest first."""
    ended: str
    failing: NotRequired[str]
    """The last check that failed and did not pass again, with its error."""
    files: NotRequired[list[str] | None]
    """Those that were changed, the latest first."""
    last_word: NotRequired[str]
    """From the last reply, if that is another."""
    outcome: NotRequired[str]
    """From the reply that closed the main piece of work."""
    project: str
    scratchpad: NotRequired[str]
    session: str
    sources: list[str] | None
    started: str
    task: Task
    """The task state, or that of the session's last checkpoint."""
    todos: NotRequired[list[str] | None]
    """What is open on the agent's own list, the next step first."""
    unfinished: NotRequired[bool]
    """It stopped in the midst of a turn."""


class Hit(TypedDict):
    edges: NotRequired[list[Relation] | None]
    """What it states about the entity, or of the type of edge, that was asked for."""
    id: str
    """remrag's own id of the memory."""
    layer: str
    origin: NotRequired[str]
    """Set on an agent's note, or on a fact asserted by hand."""
    outdated: NotRequired[bool]
    """A later statement replaced it."""
    parts: NotRequired[dict[str, float]]
    """With explain, what each feature added to the score."""
    role: NotRequired[str]
    score: float
    """The estimated chance that it is relevant. It is 0 for what the block holds whatever the query."""
    sources: list[str] | None
    """The callers' message ids, best first."""
    speaker: NotRequired[str]
    steps: NotRequired[list[str] | None]
    """A procedure's ordered step names."""
    text: str
    time: str
    warrant: str


class Importance(TypedDict):
    archived: NotRequired[bool]
    curve: NotRequired[list[CurvePoint] | None]
    """Strength from when it was said until well after now, if it is not used again."""
    half_life_days: float
    id: str
    importance: float
    """From 0 to 1: the logistic function of the sum of its parts."""
    kind: str
    """What sets its half-life: rule, fact, note, said, reply or output."""
    outlook: NotRequired[Outlook]
    parts: list[ImportancePart] | None
    pinned: NotRequired[bool]
    project: NotRequired[str]
    reinforcements: NotRequired[list[Reinforcement] | None]
    """Oldest first."""
    strength: float
    """Importance after decay."""
    text: str
    threshold: float
    """Below this strength a passage fades, unless it holds a fact or is pinned."""
    time: str


class PageCheckpoint(TypedDict):
    items: list[Checkpoint] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageDoubt(TypedDict):
    items: list[Doubt] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageHandoff(TypedDict):
    items: list[Handoff] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageImportance(TypedDict):
    items: list[Importance] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageProject(TypedDict):
    items: list[Project] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageRevision(TypedDict):
    items: list[Revision] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageSummary(TypedDict):
    items: list[Summary] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageTrace(TypedDict):
    items: list[Trace] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class Procedure(TypedDict):
    id: str
    name: str
    """In a person's own words, or else from its steps."""
    project: NotRequired[str]
    sources: list[str] | None
    """The callers' ids of a message from each of its latest runs."""
    steps: list[Step] | None
    """In order."""
    success_rate: NotRequired[float]
    """From 0 to 1, among the runs that had an outcome."""
    support: int
    """How many times it was seen done, or told."""
    time: str
    """When it was last done or told."""
    told: NotRequired[bool]
    """A person spelled it out."""


class Session(TypedDict):
    earlier: NotRequired[list[str] | None]
    """What folding kept of all its turns."""
    expires: NotRequired[str]
    redacted: NotRequired[dict[str, int]]
    """What was taken out of a change, by kind."""
    scratchpad: NotRequired[str]
    session: str
    task: Task
    turns: list[Episode] | None
    """The last turns, oldest first."""


class SleepReport(TypedDict):
    active_chars_after: int
    active_chars_before: int
    contract: Contract
    contradictions: NotRequired[list[Conflict] | None]
    """Those that were settled, then those that were not."""
    dry_run: NotRequired[bool]
    faded: int
    """Messages that went to the archive whole."""
    fades: NotRequired[list[Fading] | None]
    id: NotRequired[str]
    """Absent if the pass changed nothing, or was a dry run."""
    inferred: int
    """Facts that an LLM proposed, and that passed the gate."""
    merged: int
    """Duplicates that were archived in favour of a twin."""
    merges: NotRequired[list[Fading] | None]
    now: str
    passes: NotRequired[list[SleepReport] | None]
    """When no user was named: the pass of each one for whom something happened, without its lists."""
    promoted: int
    """Candidate edges that joined the graph."""
    purged: int
    """Messages that a retention period erased, in whole or in part."""
    ran: str
    """When the pass ran, by the clock."""
    resolved: int
    """Contradictions that were settled."""
    reviewed: int
    """Messages that were new or due to fade."""
    shortened: int
    """Messages that kept some passages."""
    summaries: NotRequired[list[SummaryNote] | None]
    summarized: int
    """Summaries that were written or rewritten."""
    undone: NotRequired[bool]
    user: NotRequired[str]
    warnings: NotRequired[list[str] | None]


class Suggestion(TypedDict):
    done: list[str] | None
    """The procedure's steps that have been taken."""
    next: NotRequired[str]
    """The step most likely to come next. Absent when the task is finished."""
    procedure: NotRequired[Procedure]
    remaining: list[Step] | None
    """All that may still follow, in order."""


PostIngestRequest: TypeAlias = Message | Batch


class Detail(TypedDict):
    action: NotRequired[str]
    """The step or tool call that this message is."""
    archived: NotRequired[bool]
    """All or part of its text has faded to the archive."""
    ephemeral: NotRequired[bool]
    """Accept the message and store nothing of it."""
    events: list[Event] | None
    id: NotRequired[str]
    """The caller's own id, unique within the user. Sending it again is a no-op."""
    metadata: NotRequired[dict[str, Any]]
    origin: NotRequired[Literal['note', 'manual']]
    """Set on an agent's note, or on a fact asserted by hand."""
    outcome: NotRequired[str]
    project: NotRequired[str]
    """What the message says holds only in this project."""
    redacted: NotRequired[dict[str, int]]
    """What was taken out of a correction, by kind."""
    ref: str
    """remrag's own global, URL-safe id."""
    role: NotRequired[Literal['user', 'assistant', 'tool', 'system']]
    """The default is user."""
    session: NotRequired[str]
    speaker: NotRequired[str]
    """The person talking, where several do."""
    stored: str
    """When it arrived."""
    tags: NotRequired[list[str] | None]
    text: str
    """At most 1 MB."""
    time: NotRequired[str]
    """When it was said. The default is now; without an offset it is UTC."""
    updated: str
    """When it was last corrected, or else when it arrived."""
    user: str
    """Whose memory this is."""
    version: int
    """1, plus the number of corrections."""


class Group(TypedDict):
    items: list[Hit] | None
    """The best matches first, then the newest."""
    warrant: str


class PageProcedure(TypedDict):
    items: list[Procedure] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class PageSleepReport(TypedDict):
    items: list[SleepReport] | None
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""


class Findings(TypedDict):
    degraded: list[str] | None
    """Each source that failed or was skipped."""
    groups: list[Group] | None
    """The strongest warrant first."""
    next: NotRequired[str]
    """The cursor of the next page. Absent on the last."""
    redacted: NotRequired[dict[str, int]]
    """What was taken out of the search, by kind."""
    total: int
    """How many results there are on all pages."""
