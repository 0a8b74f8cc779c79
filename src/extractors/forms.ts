/**
 * For a harness that writes one session in several forms, such as a log and telemetry, each of which
 * shows something that the others lack.
 */
import type { Entry, Outcome, RunEvidence } from '../accounting/evidence.js';
import type { Gap, Place } from '../accounting/gaps.js';
import { groupBy, unique } from '../collections.js';
import { settleCopies } from './copies.js';
import type { ScannedFile } from './extractor.js';

/** What one stretch of one file says of one session. */
export interface Part<Form extends string = string> extends Place {
  form: Form;
  sessionId: string;
  entries: Entry[];
  /** For each entry, an id that only copies of that entry share. */
  ids: string[];
  /** The ids of other records that tell this part from another of its form. */
  marks: string[];
  records: number;
  /** The losses that hold whatever other forms there are. */
  gaps: Gap[];
  /** The name of the subagent of each thread. */
  agents: Record<string, string | undefined>;
  startedAt?: number;
  project?: string;
  outcome?: Outcome;
}

export function newPart<Form extends string>(
  form: Form,
  sessionId: string,
  { file, line }: Place,
): Part<Form> {
  return {
    form,
    sessionId,
    file,
    line,
    entries: [],
    ids: [],
    marks: [],
    records: 0,
    gaps: [],
    agents: {},
    startedAt: undefined,
    project: undefined,
    outcome: undefined,
  };
}

/** Returns the function that takes one run's parts, and sets aside each copy of a fuller part. */
export function partSettler<Own extends Part>(
  scanned: readonly ScannedFile<unknown>[],
): (parts: readonly Own[]) => { kept: Own[] } & Pick<RunEvidence, 'files' | 'copies'> {
  const byPath = new Map(scanned.map((file) => [file.path, file]));
  return (parts) => {
    const [only] = parts;
    if (only && parts.length === 1) return { kept: [only], files: [only.file], copies: [] };
    const settled = [...groupBy(parts, ({ form, sessionId }) => form + sessionId).values()].map(
      (alike) =>
        settleCopies(alike, ({ file, ids, marks, records }) => ({
          file: byPath.get(file) as ScannedFile<unknown>,
          marks: alike.length > 1 ? ids.concat(marks) : [],
          records,
        })),
    );
    const files = unique(settled.flatMap((it) => it.files));
    const copies = unique(settled.flatMap((it) => it.copies)).filter((it) => !files.includes(it));
    return { kept: settled.flatMap((it) => it.kept), files, copies };
  };
}

/** Two parts can share a beginning and then differ, so an entry counts once by its id. */
export function entriesIn(parts: readonly Part[]): Entry[] {
  if (parts.length < 2) return parts[0]?.entries ?? [];
  const byId = new Map<string | undefined, Entry>();
  for (const { entries, ids } of parts) {
    entries.forEach((entry, at) => byId.has(ids[at]) || byId.set(ids[at], entry));
  }
  return [...byId.values()];
}

/**
 * A request that broke off can show in every form, and must be sized only once. So the gaps of each
 * code come from the form that has the most of them.
 */
export function lossesIn(parts: readonly Part[]): Gap[] {
  if (parts.length === 1) return parts[0]?.gaps ?? [];
  const most = new Map<string, Gap[]>();
  for (const alike of groupBy(parts, ({ form }) => form).values()) {
    const shown = alike.flatMap(({ gaps }) => gaps);
    for (const [code, gaps] of groupBy(shown, (gap) => gap.code)) {
      if (gaps.length > (most.get(code)?.length ?? 0)) most.set(code, gaps);
    }
  }
  return [...most.values()].flat();
}

/** For each entry, the one among `others` with the same input and output. None is given twice. */
export function twinsOf(
  entries: readonly Entry[],
  others: readonly Entry[],
): (Entry | undefined)[] {
  const keyOf = ({ counts }: Entry): string => `${counts.input_tokens} ${counts.output_tokens}`;
  const spare = groupBy(others.toReversed(), keyOf);
  return entries.map((entry) => spare.get(keyOf(entry))?.pop());
}

/** One form may name a subagent whose calls only another form has. */
export function nameSubagents(entries: readonly Entry[], parts: readonly Part[]): void {
  const agents = new Map(parts.flatMap((part) => Object.entries(part.agents)));
  if (agents.size === 0) return;
  for (const entry of entries) entry.subagent = agents.get(entry.thread ?? '');
}
