import { getOrCreate } from '../../collections.js';
import { fields, number, word, either, type Read } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { attributesOf, hexId, int64, isClaudeScope, isCodexScope } from '../otlp/records.js';
import { digitsOf, keyValues, millisecondsOf, spanScopesIn } from '../otlp/records.js';
import type { Attributes, Line } from '../otlp/records.js';
import { readEvent, readPoint, readSpan, type ClaudeSignal } from './claude-code.js';
import { readCodexEvent, threadIn, type CodexEvent } from './codex.js';
import { countAt, countIn, textAt, UNNAMED, userIn } from './records.js';
import type { Session, Signal } from './records.js';

export interface TelemetryFacts {
  claude: Session<ClaudeSignal>[];
  codex: Session<CodexEvent>[];
}

type LogScope = Line['resourceLogs'][number]['scopeLogs'][number];

const SAME_IN_SESSION = /^(?:session|user|organization)\./;

const spanEvents = fields([{ name: word, attributes: keyValues }]);
const sum = fields({
  aggregationTemporality: either({ number, word }),
  dataPoints: [
    {
      attributes: keyValues,
      startTimeUnixNano: int64,
      timeUnixNano: int64,
      asDouble: int64,
      asInt: int64,
    },
  ],
});

export function holdsTelemetry(record: Line): boolean {
  const isOfHarness = (name?: string): boolean => isClaudeScope(name) || isCodexScope(name);
  return (
    record.resourceLogs.some(({ scopeLogs }) =>
      scopeLogs.some((it) => isClaudeScope(it.scope.name) || holdsCodexEvents(it)),
    ) ||
    record.resourceMetrics.some((it) => it.scopeMetrics.some((of) => isOfHarness(of.scope.name))) ||
    spanScopesIn(record, 'harnesses').length > 0
  );
}

function holdsCodexEvents({ scope, logRecords }: LogScope): boolean {
  return (
    isCodexScope(scope.name) ||
    logRecords.some((it) => textAt(attributesOf(it.attributes), 'event.name')?.startsWith('codex.'))
  );
}

/** Codex's spans and metrics are passed over: they lack calls that its events have. */
export function telemetryScanner(file: string): Scanner<TelemetryFacts, Line> {
  const claude = new Map<string, Session<ClaudeSignal>>();
  const codex = new Map<string, Session<CodexEvent>>();
  const addClaude = (attributes: Attributes, signal: ClaudeSignal | undefined): void =>
    add(claude, textAt(attributes, 'session.id'), attributes, signal);

  function readLogs({ scope, logRecords }: LogScope, line: number): void {
    const isClaude = isClaudeScope(scope.name);
    for (const event of logRecords) {
      const attributes = attributesOf(event.attributes);
      const observed = digitsOf(event.observedTimeUnixNano);
      const observedAt = millisecondsOf(observed);
      const nanos = observedAt === undefined ? digitsOf(event.timeUnixNano) : observed;
      const at = { file, line, key: nanos, time: observedAt ?? millisecondsOf(nanos) };
      if (isClaude) addClaude(attributes, readEvent(attributes, at));
      const codexEvent = isClaude ? undefined : readCodexEvent(attributes, at);
      if (codexEvent) add(codex, threadIn(attributes), attributes, codexEvent);
    }
  }

  function readSpans(record: Line, line: number): void {
    for (const span of spanScopesIn(record, 'harnesses').flatMap(({ spans }) => spans)) {
      if (span.name !== 'claude_code.llm_request') continue;
      const key = `${hexId(span.traceId)} ${hexId(span.spanId)}`;
      const attempts = span.events
        .read(spanEvents)
        .filter(({ name }) => name === 'gen_ai.request.attempt')
        .map((event) => countAt(attributesOf(event.attributes), 'attempt'));
      const attributes = attributesOf(span.attributes);
      const time = millisecondsOf(digitsOf(span.startTimeUnixNano));
      addClaude(attributes, readSpan(attributes, { file, line, key, time }, attempts));
    }
  }

  function readTokens(metric: Read<typeof sum>, line: number): void {
    const { number: code, word: name } = metric.aggregationTemporality;
    const isCumulative = /^2$|CUMULATIVE$/.test(`${code ?? name}`);
    for (const point of metric.dataPoints) {
      const attributes = attributesOf(point.attributes);
      const names = [...attributes.keys()].filter((it) => !SAME_IN_SESSION.test(it)).sort();
      const [from, until] = [digitsOf(point.startTimeUnixNano), digitsOf(point.timeUnixNano)];
      const series = `${names.map((it) => attributes.get(it)).join()} ${from}`;
      const key = `${series} ${until}`;
      const at = { file, line, key, time: millisecondsOf(until) };
      const { asDouble, asInt } = point;
      const stated = {
        tokens: countIn(asDouble.number ?? asDouble.text ?? asInt.text ?? asInt.number),
        since: millisecondsOf(from),
        series: isCumulative ? series : key,
      };
      addClaude(attributes, readPoint(attributes, at, stated));
    }
  }

  return {
    read(record, line) {
      for (const { scopeLogs } of record.resourceLogs)
        for (const it of scopeLogs) readLogs(it, line);
      readSpans(record, line);
      for (const { metrics } of record.resourceMetrics.flatMap((it) => it.scopeMetrics)) {
        for (const metric of metrics) {
          if (metric.name === 'claude_code.token.usage') readTokens(metric.sum.read(sum), line);
        }
      }
    },
    finish: () =>
      claude.size + codex.size > 0
        ? { claude: [...claude.values()], codex: [...codex.values()] }
        : undefined,
  };
}

function add<Kind extends Signal>(
  sessions: Map<string, Session<Kind>>,
  id = UNNAMED,
  attributes: Attributes,
  signal: Kind | undefined,
): void {
  if (!signal) return;
  const session = getOrCreate(sessions, id, () => ({ id, user: undefined, signals: [] }));
  // A login can come after the first events, and records with no session can be anyone's.
  if (id !== UNNAMED)
    session.user = textAt(attributes, 'user.email') ?? session.user ?? userIn(attributes);
  session.signals.push(signal);
}
