import { sortedUnique } from '../collections.js';
import type { Overview } from './overview.js';
import type { Report } from './report-schema.js';

/** What some figures rest on. Every result that is made from reports carries it. */
export interface Basis extends Pick<
  Report,
  'assumed' | 'price_lists' | 'selection' | 'grouped_by'
> {
  /** The narrower scopes that some runs state, such as "calls made through Relay". */
  covers: string[];
}

/** The reports are taken to have been made with the same options. */
export function basisOf(...reports: readonly Overview[]): Basis {
  const all = (pick: (report: Overview) => string[]): string[] =>
    sortedUnique(reports.flatMap(pick));
  const selections = reports.flatMap(({ selection }) => selection ?? []);
  const leftOut = selections.reduce((sum, it) => sum + it.runs_left_out, 0);
  const groupedBy = reports[0]?.grouped_by;
  return {
    assumed: all((report) => report.assumed),
    price_lists: all((report) => report.price_lists),
    covers: all(({ runs }) =>
      runs.filter(({ labels }) => 'covers' in labels).map(({ labels }) => String(labels.covers)),
    ),
    ...(selections.length > 0 && { selection: { ...selections[0], runs_left_out: leftOut } }),
    ...(groupedBy !== undefined && { grouped_by: groupedBy }),
  };
}
