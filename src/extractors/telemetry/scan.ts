import { getOrCreate } from '../../collections.js';
import { reread, type NanoTime, type Read } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { attributesOf, hexId, isClaudeScope, isCodexScope, spanScopesIn } from '../otlp/records.js';
import { readEvent, readPoint, readSpan, type ClaudeSignal } from './claude-code.js';
import { readCodexEvent, type CodexEvent } from './codex.js';
import { countIn, nanosOf, requestSpan, tokenSum, UNNAMED } from './records.js';
import type { EventAttributes, Line, RequestAttributes, Session, Signal } from './records.js';

type InFile<Kind extends Signal> = Session<Kind> & { file: string };

export interface TelemetryFacts {
  claude: InFile<ClaudeSignal>[];
  codex: InFile<CodexEvent>[];
}

type LogScope = Line['resourceLogs'][number]['scopeLogs'][number];

const SAME_IN_SESSION = /^(?:session|user|organization)\./;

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
    logRecords.some((it) => it.attributes['event.name']?.startsWith('codex.'))
  );
}

/** Codex's spans and metrics are passed over: they lack calls that its events have. */
export function telemetryScanner(file: string): Scanner<TelemetryFacts, Line> {
  const claude = new Map<string, InFile<ClaudeSignal>>();
  const codex = new Map<string, InFile<CodexEvent>>();
  const signalAt = (line: number, when: NanoTime | undefined): Signal => {
    return { file, line, time: when?.milliseconds, nanoseconds: when?.nanoseconds ?? 0 };
  };

  function readLogs({ scope, logRecords }: LogScope, line: number): void {
    const isClaude = isClaudeScope(scope.name);
    for (const event of logRecords) {
      const { attributes } = event;
      const at = signalAt(line, event.observedTimeUnixNano ?? event.timeUnixNano);
      if (isClaude) add(claude, attributes['session.id'], attributes, readEvent(event, at));
      else {
        const thread = attributes.sender_thread_id ?? attributes['conversation.id'];
        add(codex, thread, attributes, readCodexEvent(attributes, at));
      }
    }
  }

  function readSpans(record: Line, line: number): void {
    for (const span of spanScopesIn(record, 'harnesses').flatMap(({ spans }) => spans)) {
      if (span.name !== 'claude_code.llm_request') continue;
      const { attributes, events } = reread(span, requestSpan);
      const attempts = events
        .filter(({ name }) => name === 'gen_ai.request.attempt')
        .map((event) => countIn(event.attributes.attempt));
      const key = `${hexId(span.traceId)} ${hexId(span.spanId)}`;
      const at = { file, line, time: span.startTimeUnixNano?.milliseconds, nanoseconds: 0 };
      add(claude, attributes['session.id'], attributes, readSpan(attributes, at, key, attempts));
    }
  }

  function readTokens(metric: Read<typeof tokenSum>, line: number): void {
    const isCumulative = /^2$|CUMULATIVE$/.test(`${metric.aggregationTemporality}`);
    for (const point of metric.dataPoints) {
      const { request } = point.attributes;
      const all = attributesOf(point.attributes.all);
      const names = [...all.keys()].filter((it) => !SAME_IN_SESSION.test(it)).sort();
      const [from, at] = [
        signalAt(line, point.startTimeUnixNano),
        signalAt(line, point.timeUnixNano),
      ];
      const series = `${names.map((it) => all.get(it)).join()} ${nanosOf(from)}`;
      const key = `${series} ${nanosOf(at)}`;
      const tokens = countIn(point.asDouble ?? point.asInt);
      const stated = { key, tokens, since: from.time, series: isCumulative ? series : key };
      add(claude, request['session.id'], request, readPoint(request, at, stated));
    }
  }

  return {
    read(record, line) {
      for (const { scopeLogs } of record.resourceLogs)
        for (const it of scopeLogs) readLogs(it, line);
      readSpans(record, line);
      for (const { metrics } of record.resourceMetrics.flatMap((it) => it.scopeMetrics)) {
        for (const metric of metrics) {
          if (metric.name === 'claude_code.token.usage')
            readTokens(metric.sum.read(tokenSum), line);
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
  sessions: Map<string, InFile<Kind>>,
  id = UNNAMED,
  attributes: EventAttributes | RequestAttributes,
  signal: Kind | undefined,
): void {
  if (!signal) return;
  const session = getOrCreate(sessions, id, () => ({
    id,
    file: signal.file,
    user: undefined,
    signals: [],
  }));
  // A login can come after the first events, and records with no session can be anyone's.
  if (id !== UNNAMED) {
    // Without a login, the user is the installation.
    session.user =
      attributes['user.email'] ??
      session.user ??
      attributes['user.account_uuid'] ??
      attributes['user.account_id'] ??
      attributes['user.id'];
  }
  session.signals.push(signal);
}
