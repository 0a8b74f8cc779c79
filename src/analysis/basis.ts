import { groupBy, sortedUnique, sumBy } from '../collections.js';
import type { Exclusion, Report, RunReport } from './report-schema.js';
import type { Overview } from './report.js';

/** What some figures rest on. Every result that is made from reports carries it. */
export interface Basis extends Pick<
  Report,
  'assumed' | 'price_lists' | 'selection' | 'excluded' | 'grouped_by'
> {
  /** The narrower scopes that some runs state, such as "calls made through Relay". */
  covers: string[];
}

/** The reports are taken to have been made with the same options. */
export function basisOf(...reports: readonly Overview[]): Basis {
  const all = (pick: (report: Overview) => string[]): string[] =>
    sortedUnique(reports.flatMap(pick));
  const selections = reports.flatMap(({ selection }) => selection ?? []);
  const leftOut = sumBy(selections, (it) => it.runs_left_out);
  const exclusions = reports.flatMap(({ excluded = [] }) => excluded);
  const groupedBy = reports[0]?.grouped_by;
  return {
    assumed: all((report) => report.assumed),
    price_lists: all((report) => report.price_lists),
    covers: all(({ runs }) =>
      runs.filter(({ labels }) => 'covers' in labels).map(({ labels }) => String(labels.covers)),
    ),
    ...(selections.length > 0 && { selection: { ...selections[0], runs_left_out: leftOut } }),
    ...(exclusions.length > 0 && { excluded: byPattern(exclusions) }),
    ...(groupedBy !== undefined && { grouped_by: groupedBy }),
  };
}

/** A pattern matches nothing only if it does so in every report. */
function byPattern(exclusions: readonly Exclusion[]): Exclusion[] {
  return [...groupBy(exclusions, ({ pattern }) => pattern)].map(([pattern, own]) => ({
    pattern,
    paths: sortedUnique(own.flatMap(({ paths }) => paths)),
    files: sumBy(own, ({ files }) => files),
    tasks: sortedUnique(own.flatMap(({ tasks }) => tasks)),
    runs: sumBy(own, ({ runs }) => runs),
  }));
}

/** True for a run that is exact only because the user vouched for a blind spot. */
export function isAssumed({ state, assumed }: RunReport): boolean {
  return state === 'exact' && assumed.length > 0;
}

/** What a run's recorder wants said of it, such as that every request was refused. */
export interface RunNote {
  run: string;
  note: string;
}

export function notesOf(runs: readonly Pick<RunReport, 'id' | 'labels'>[]): RunNote[] {
  return runs.flatMap(({ id, labels: { note } }) =>
    note === undefined ? [] : { run: id, note: String(note) },
  );
}

/** The basis, and what else the screens say of their sources. */
export type Provenance = Basis & Pick<Overview, 'catalog' | 'time_zone' | 'skipped' | 'config'>;

export function provenanceOf(overview: Overview): Provenance {
  const { catalog, time_zone, skipped, config } = overview;
  return { ...basisOf(overview), catalog, time_zone, skipped, config };
}
