/** Makes runs of the parts that `parts.ts` finds. Each form shows something that the others lack. */
import { countsKey } from '../accounting/counts.js';
import type { Entry, Outcome, RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { connected, earliest, groupBy, repeatCounter, sumBy } from '../collections.js';
import type { Copies, Paths } from './copies.js';
import type { ScannedFile } from './extractor.js';
import { ignoreStrayText } from './file-gaps.js';
import type { Part, PartEntry } from './parts.js';
import { sessionAliases } from './runs.js';

/** A run's parts, without copies. The best form comes first, and within it the fullest part. */
export type Family<Own> = [Own, ...Own[]];

interface Rules<Own extends Part> extends Pick<RunEvidence, 'harness' | 'hasOneEndpoint'> {
  /** From the best to the worst. The best that a run has names it, and says how it ended. */
  forms: readonly Own['form'][];
  /**
   * Gives a run its entries, and adds the gaps that only its parts together show. `root` is the
   * first part that is not a subagent's, if there is one.
   */
  judge(run: RunEvidence, parts: Family<Own>, root: Own): void;
}

export function partsIn<Own>(files: readonly ScannedFile<Own[]>[]): Own[] {
  const parts: Own[] = [];
  for (const { facts } of files) for (const part of facts) parts.push(part);
  return parts;
}

/** Makes one run of each session, with its resumes and the sessions that are related to it. */
export function linkParts<Own extends Part>(
  files: readonly ScannedFile<Own[]>[],
  copies: Copies,
  { harness, hasOneEndpoint, forms, judge }: Rules<Own>,
): RunEvidence[] {
  const all = partsIn(files);
  const families = all.some(({ related }) => related)
    ? connected(all, sessionIdsOf)
    : [...groupBy(all, ({ sessionId }) => sessionId).values()];
  const bestFirst = (a: Own, b: Own): number => forms.indexOf(a.form) - forms.indexOf(b.form);
  return families.map((family) => {
    const paths: Paths = { files: [], copies: [] };
    const kept = withoutCopies(family, copies, paths);
    const parts = (kept.length > 1 ? kept.sort(bestFirst) : kept) as Family<Own>;
    const root = parts.find(({ isSubagent }) => !isSubagent) ?? parts[0];
    const project = root.project ?? parts.find((it) => it.project)?.project;
    const run: RunEvidence = {
      id: root.sessionId,
      harness,
      hasOneEndpoint,
      aliases: undefined,
      outcome: outcomeOf(parts),
      startedAt: parts.length > 1 ? earliest(parts.map((it) => it.startedAt)) : root.startedAt,
      labels: project === undefined ? {} : { project },
      files: paths.files.slice(),
      copies: paths.copies,
      entries: root.entries,
      gaps: lossesIn(parts),
      harnessEstimates: undefined,
    };
    judge(run, parts, root);
    // This gives back the spare room that `push` left, which adds up over thousands of runs.
    run.gaps = run.gaps.slice();
    if (parts.length > 1 || root.related)
      run.aliases ??= sessionAliases(parts.flatMap(sessionIdsOf), run.id);
    nameSubagents(run.entries, parts);
    const estimate = sumBy<PartEntry>(run.entries, (it) => it.ownEstimate ?? 0);
    if (estimate > 0) run.harnessEstimates = { USD: estimate };
    return run;
  });
}

export function ofForm<Own extends Part>(parts: readonly Own[], form: Own['form']): Own[] {
  return parts.filter((part) => part.form === form);
}

/**
 * Two parts can share a beginning and then differ, so an entry counts once by its key. Two entries of
 * one part are never the same work, even if they look alike.
 */
export function entriesIn(parts: readonly Part[], keyOf = nameOf): PartEntry[] {
  if (parts.length < 2) return parts[0]?.entries ?? [];
  const byKey = new Map<unknown, PartEntry>();
  for (const { entries } of parts) {
    const timesSeen = repeatCounter();
    for (const entry of entries) {
      const name = keyOf(entry);
      const key = name === undefined ? entry : `${name} ${timesSeen(name)}`;
      if (!byKey.has(key)) byKey.set(key, entry);
    }
  }
  return [...byKey.values()];
}

/** For each entry, the one among `others` with the same input and output. None is given twice. */
export function twinsOf<Other extends Entry>(
  entries: readonly Entry[],
  others: readonly Other[],
): (Other | undefined)[] {
  const spare = groupBy(others.toReversed(), ({ counts }) => countsKey(counts));
  return entries.map(({ counts }) => spare.get(countsKey(counts))?.pop());
}

/** The first of `others` with a reply that none of the `holders` has. */
export function aheadOf<Own extends Part>(holders: Part[], others: Own[]): Own | undefined {
  if (others.length === 0) return undefined;
  const held = new Set(holders.flatMap(({ replies = [] }) => replies));
  return others.find(({ replies = [] }) => replies.some((id) => !held.has(id)));
}

/** A `judgeDamage` for a harness that prints one form, between whose records stderr can lie. */
export function strayTextAllowedIn(form: string): (damage: Gap, parts: Part[]) => Gap | undefined {
  return (damage, parts) => (ofForm(parts, form).length > 0 ? ignoreStrayText(damage) : damage);
}

function nameOf({ key, kind, time, responseId }: PartEntry): string | undefined {
  return key ?? (kind === 'call' ? `${time} ${responseId}` : undefined);
}

function sessionIdsOf({ sessionId, related = [] }: Part): string[] {
  return [sessionId, ...related];
}

function withoutCopies<Own extends Part>(parts: Own[], copies: Copies, paths: Paths): Own[] {
  if (parts.length === 1) return copies.settle(paths, parts, marksOf);
  const anyForm = parts.find(({ form }) => form)?.form;
  const groups = groupBy(parts, ({ form = anyForm, sessionId }) => `${form} ${sessionId}`);
  return [...groups.values()].flatMap((alike) => copies.settle(paths, alike, marksOf));
}

function marksOf({ entries, marks }: Part): Part['marks'] {
  return [...entries.flatMap((it) => nameOf(it) ?? []), ...marks];
}

/** How the last process ended, in the best form that says so. */
function outcomeOf(parts: Family<Part>): Outcome {
  const timeOf = ({ entries, startedAt }: Part): number => entries.at(-1)?.time ?? startedAt ?? 0;
  let last: Part | undefined;
  for (const part of parts) {
    if (!part.outcome) continue;
    if (!last || (part.form === last.form && timeOf(part) >= timeOf(last))) last = part;
  }
  return last?.outcome ?? 'unknown';
}

/**
 * A request that broke off can show in every form, and must be sized only once. So the gaps of each
 * kind come from the form that has the most of them.
 */
function lossesIn(parts: Family<Part>): Gap[] {
  if (parts.length === 1) return parts[0].gaps.slice();
  const most = new Map<string, Gap[]>();
  for (const alike of groupBy(parts, ({ form }) => form).values()) {
    const shown = alike.flatMap(({ gaps }) => gaps);
    for (const [kind, gaps] of groupBy(shown, ({ code, detail }) => `${code} ${detail}`)) {
      if (gaps.length > (most.get(kind)?.length ?? 0)) most.set(kind, gaps);
    }
  }
  return [...most.values()].flat();
}

/** One form may name a subagent whose calls only another form has. */
function nameSubagents(entries: readonly Entry[], parts: readonly Part[]): void {
  if (!parts.some(({ subagents }) => subagents)) return;
  const names = new Map<unknown, string | undefined>();
  for (const { subagents = [] } of parts) {
    for (const { thread, subagent } of subagents) names.set(thread, subagent);
  }
  for (const entry of entries) entry.subagent = names.get(entry.thread);
}
