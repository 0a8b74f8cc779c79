/** A run is one session, with its resumes and subagents. A fork is a run of its own. */
import { fallsShort, totalOf } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { earliest, groupBy, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { entriesIn, lossesIn, nameSubagents, partSettler, twinsOf } from '../forms.js';
import { statedLabels } from '../runs.js';
import { copilotGaps } from './gaps.js';
import type { CopilotPart } from './records.js';

type Usage = Pick<RunEvidence, 'entries' | 'gaps'>;
type PartsOf = (form: CopilotPart['form']) => CopilotPart[];

/** The forms that state when the session began. */
const DATED = ['log', 'store', 'usage'];

const holds = (whole: Entry[], part: Entry[]): boolean =>
  !fallsShort(totalOf(whole), totalOf(part), ['input_tokens', 'output_tokens']);
const inputOf = ({ entries }: CopilotPart): number => totalOf(entries).input_tokens ?? 0;

export function link(files: readonly ScannedFile<CopilotPart[]>[]): RunEvidence[] {
  const parts = files.flatMap(({ facts }) => facts);
  const settle = partSettler<CopilotPart>(files);
  if (parts.some(({ sessionId }) => !sessionId)) nameSessions(parts);
  return [...groupBy(parts, ({ sessionId }) => sessionId)].map(([id, family]) => {
    const { kept, files: read, copies } = settle(family);
    const of: PartsOf = (form) => kept.filter((part) => part.form === form);
    const [log] = of('log');
    const { entries, gaps } = log ? fromLog(of, log) : withoutLog(of);
    nameSubagents(entries, kept);
    return {
      id,
      harness: 'copilot',
      // The id that its usage file gets when that is audited alone.
      aliases: kept
        .flatMap(({ form, startedAt }) =>
          DATED.includes(form) ? `session:copilot-usage-${startedAt}` : [],
        )
        .slice(0, 1),
      outcome: of('stream').at(-1)?.outcome ?? 'unknown',
      startedAt: earliest(kept.map(({ startedAt }) => startedAt)),
      labels: statedLabels({ project: kept.find(({ project }) => project)?.project }),
      files: read,
      copies,
      entries,
      gaps: lossesIn(kept).concat(gaps),
    };
  });
}

/**
 * A usage file names no session, nor does a stream before its last line. The file has its session's
 * start time and sums, and the stream shares the ids of events and replies with its log.
 */
function nameSessions(parts: CopilotPart[]): void {
  const keysOf = ({ form, marks, replies, startedAt, entries }: CopilotPart): string[] => {
    const { input_tokens, output_tokens } = totalOf(entries);
    const [start, sums] = [`start ${startedAt}`, `sums ${input_tokens} ${output_tokens}`];
    return {
      log: [...marks, ...replies, start],
      stream: [...marks, ...replies],
      store: [start],
      spans: [sums],
      usage: [start, sums],
    }[form];
  };
  const owners = new Map<string, string>();
  const spans = parts.filter(({ form }) => form === 'spans');
  const logged = new Set(
    parts.filter(({ form }) => form === 'log').map(({ sessionId }) => sessionId),
  );
  const hasLoneSpans = spans.some(({ sessionId }) => !logged.has(sessionId));
  // The fullest go first, so that a session's last usage file links its earlier ones.
  const sizeOf = (part: CopilotPart): number => (part.sessionId ? 2 ** 53 : inputOf(part));
  for (const part of parts.toSorted((a, b) => sizeOf(b) - sizeOf(a))) {
    const keys = keysOf(part);
    part.sessionId ||= owners.get(keys.find((key) => owners.has(key)) ?? '') ?? '';
    if (!part.sessionId) {
      part.sessionId = `copilot-${part.form}-${part.marks[0] ?? part.startedAt}`;
      if (part.form === 'usage' && hasLoneSpans)
        part.gaps.push(copilotGaps.at('usage_file_unlinked', part));
    }
    for (const key of keys) if (!owners.has(key)) owners.set(key, part.sessionId);
  }
}

function fromLog(of: PartsOf, log: CopilotPart): Usage {
  const [logs, streams] = [of('log'), of('stream')];
  const [logged, rows] = [entriesIn(logs), entriesIn(of('store'))];
  // The database keeps the calls that a rewind deletes from the log, but has no side questions.
  const isQuestion = ({ purpose }: Entry): boolean => purpose === 'other';
  const twins = twinsOf(rows, logged);
  const stored = rows.map((row, at) => twins[at] ?? row);
  const isStored =
    rows.length > 0 &&
    holds(
      rows,
      logged.filter((it) => !isQuestion(it)),
    );
  const entries = isStored ? unique([...stored, ...logged.filter(isQuestion)]) : logged;
  const rewinds = logs.flatMap((it) => it.rewinds);
  const gaps: Gap[] = isStored ? [] : [...rewinds];

  const replies = new Set(logs.flatMap((it) => it.replies));
  const isAhead = (part: CopilotPart): boolean =>
    part.replies.some((id) => !replies.has(id)) || !holds(entries, part.entries);
  // A fork's usage file can include its source.
  const others = [...streams, ...of('spans'), ...(log.isFork ? [] : of('usage'))];
  const ahead = rewinds.length === 0 && others.find(isAhead);
  if (ahead) gaps.push(copilotGaps.at('log_stale', ahead));

  // Only a stream shows a failed attempt, and it shows none of a compaction or a side question.
  const streamed = new Set<string | undefined>(streams.flatMap((it) => it.replies));
  const isProved =
    streams.length > 0 &&
    rewinds.length === 0 &&
    logs.every(({ canProve }) => canProve) &&
    entries.every(({ responseId }) => streamed.has(responseId));
  if (!isProved) gaps.push(copilotGaps.at('copilot_attempts_unlogged', log));
  return { entries, gaps };
}

function withoutLog(of: PartsOf): Usage {
  // Each usage file is a running total, so the largest holds the others.
  const largest = of('usage')
    .sort((a, b) => inputOf(b) - inputOf(a))
    .slice(0, 1);
  const best = [of('store'), of('spans')].find((parts) => parts.length > 0) ?? largest;
  const [first] = best;
  if (!first)
    return { entries: [], gaps: of('stream').map((it) => copilotGaps.at('stream_alone', it)) };
  return { entries: entriesIn(best), gaps: [copilotGaps.at('copilot_side_calls_unlogged', first)] };
}
