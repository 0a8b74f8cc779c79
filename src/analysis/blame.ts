/** Traces an unknown figure back to the runs, gaps and lines that make it so. */
import { countGaps } from '../accounting/count-gaps.js';
import { placeOfRun } from '../accounting/evidence.js';
import { GAP_KINDS, type GapDefinition } from '../accounting/gaps.js';
import type { UsageGap } from '../accounting/model-usage-schema.js';
import { STATES, sumGaps } from '../accounting/tally.js';
import { compareText, rankedBy, sumBy, unique, uniqueBy } from '../collections.js';
import { gapsOn, valuesOf, type Field } from './figure.js';
import { exampleOf } from './findings.js';
import type { Finding, GapSize, GapSummary, Report, RunReport } from './report-schema.js';

export interface RunFinding extends Finding, Pick<UsageGap, 'reason' | 'kind'> {}

export interface RunStanding extends Pick<RunReport, 'id' | 'harness' | 'state'> {
  /** In a comparison, the arm that it is in. */
  arm?: string;
  /** The fields that were asked for, and that this run leaves unknown. */
  unknown: Field[];
  /** In a check, the fields in which it is over a limit on each run. */
  over?: Field[];
  /** In a check, set if one of those fields has no allowance, so that no tolerance accepts it. */
  unsized?: true;
  /** In a comparison, set if it broke before it used any tokens. */
  never_worked?: true;
  findings: RunFinding[];
}

export interface BlamedGap extends Omit<GapSummary, 'affects' | 'example'> {
  /** Absent for a gap that only a sum has. */
  example?: GapSummary['example'];
}

export interface Blame {
  /** The runs that fail: those over a limit, then one for each cause, then the rest. */
  runs: RunStanding[];
  gaps: BlamedGap[];
  /** The codes that `--assume` needs to make the fields known. Empty if it cannot. */
  assume: string[];
}

/** A report's summaries leave out the gaps of sums, and those that nearly every run has. */
const UNSUMMARISED = new Map<string, GapDefinition>([
  ...Object.entries(countGaps.definitions),
  ...Object.entries(sumGaps.definitions),
]);

export function standingOf(run: RunReport, fields: readonly Field[]): RunStanding {
  const { id, harness, state, model_usage: usage } = run;
  const unknown = fields.filter((field) => valuesOf(usage, field).known === null);
  const gaps = unknown.length > 0 ? gapsOn(usage, unknown).sort(lossesFirst) : [];
  const findings = gaps.flatMap(({ code, reason, kind }) => {
    const own = run.findings.filter((finding) => finding.code === code);
    const places = own.length > 0 ? own : [{ code, ...placeOfRun(run) }];
    return places.map((place) => ({ ...place, reason, kind }));
  });
  return { id, harness, state, unknown, findings };
}

/** Says, for each of the `gaps` that leave a sum unknown, which of these runs have it. */
export function blameFor(
  standings: readonly RunStanding[],
  gaps: readonly Omit<UsageGap, 'dimensions'>[],
  reports: readonly Report[],
): Blame {
  const summaries = reports.flatMap((report) => report.gaps);
  const runs = oneOfEachCauseFirst(
    standings.filter(({ unknown, over }) => unknown.length > 0 || over),
  );
  const causes = uniqueBy(gaps.toSorted(lossesFirst), ({ code }) => code).map(
    ({ code, reason, kind }): BlamedGap => {
      const { summary = '', remedy = '' } =
        summaries.find((it) => it.code === code) ?? UNSUMMARISED.get(code) ?? {};
      // A run's first finding of a code has its size.
      const found = runs.flatMap(({ findings }) => findings.find((it) => it.code === code) ?? []);
      const sizes = found.flatMap(({ allowance }) => allowance ?? []);
      const cause: BlamedGap = { code, reason, kind, runs: found.length, summary, remedy };
      if (sizes.length > 0) cause.allowance = sumOfSizes(sizes);
      if (found[0]) cause.example = exampleOf(found[0]);
      return cause;
    },
  );
  const isAssumable = gaps.every(({ kind }) => kind === 'blind_spot');
  return { runs, gaps: causes, assume: isAssumable ? causes.map(({ code }) => code) : [] };
}

function sumOfSizes(sizes: readonly GapSize[]): GapSize {
  const sum = (key: keyof GapSize): number => sumBy(sizes, (it) => it[key] ?? 0);
  return {
    total_tokens: sum('total_tokens'),
    estimated_cost_nano_usd: sum('estimated_cost_nano_usd'),
    unsized_runs: sum('unsized_runs') || undefined,
    unpriced_runs: sum('unpriced_runs') || undefined,
  };
}

/** Puts one run for each cause at the front, since a view shows only the first few. */
function oneOfEachCauseFirst(runs: readonly RunStanding[]): RunStanding[] {
  const ordered = rankedBy(runs, ({ state }) => [STATES.indexOf(state)]);
  const firsts = uniqueBy(ordered, ({ findings }) => findings[0]?.code);
  return unique([...runs.filter(({ over }) => over), ...firsts, ...ordered]);
}

function lossesFirst(a: Pick<UsageGap, 'kind' | 'code'>, b: typeof a): number {
  return GAP_KINDS.indexOf(a.kind) - GAP_KINDS.indexOf(b.kind) || compareText(a.code, b.code);
}
