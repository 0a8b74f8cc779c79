/** What `check` and `compare` both say: figures that are not exact, and the runs to blame. */
import type { Figures } from '../accounting/model-usage-schema.js';
import type { RunNote } from '../analysis/basis.js';
import type { BlamedGap, RunFinding, RunStanding } from '../analysis/blame.js';
import { FIELD_NAMES, type WayToPass } from '../analysis/check.js';
import { gapsOn, type Field, type Measured } from '../analysis/figure.js';
import { groupBy, maxOf, rankedBy, sortedUnique, uniqueBy } from '../collections.js';
import { counted, digits, moneyUpTo, shareMissing } from '../numbers.js';
import { FEW_ITEMS, tableOf, type Block, type Item } from './blocks.js';
import { firstNames, hiddenCost, KIND_NAMES, listed, placeOf, present } from './words.js';

const MAX_CAUSES = 6;

/** A terminal gets what fits on a screen. Markdown and HTML get every cause and its next step. */
export type Detail = 'brief' | 'full';

/** Writes an amount. `isFloor` makes it a lower bound. */
export type Show = (value: number, isFloor?: boolean) => string;

export const showTokens: Show = (count, isFloor) =>
  isFloor ? `≥${digits(Math.floor(count))}` : digits(count);

/** For an amount that stands alone. A column takes `moneyUpTo` its largest. */
export const showCost: Show = (nanoUsd, isFloor) => moneyUpTo(nanoUsd)(nanoUsd, isFloor);

/** The figure if it is exact, and else its floor; divided, for a mean. */
export function floorText({ known, at_least }: Measured, show: Show, divisor = 1): string {
  if (known !== null) return show(known / divisor);
  return at_least === 0 ? 'unknown' : show(at_least / divisor, true);
}

export function missingText({ known, at_least, allowance }: Measured, show: Show): string {
  if (known !== null) return '';
  if (allowance === null) return 'unsized';
  return at_least === 0 ? `+${show(allowance)}` : shareMissing(allowance, at_least);
}

/** The sentence that suggests the --tolerate or --assume with which a check would pass. */
export function wayToPassLine({ assume, tolerate_percent: percent }: WayToPass): string {
  if (!assume) return `To accept what may be missing, pass --tolerate ${percent}%`;
  const codes = `--assume ${assume.join(',')}`;
  return percent === undefined
    ? `Record new runs with \`fabric-usage meter\`, or vouch for the blind spots: ${codes}`
    : `To vouch for what has no size and accept the rest, pass --tolerate ${percent}% ${codes}`;
}

export function toleratedLine(figures: Figures, fields: readonly Field[], where: string): string {
  const codes = sortedUnique(gapsOn(figures, fields).map(({ code }) => code));
  return `Tolerated, ${where}: ${codes.join(', ')}.`;
}

export function fieldList(fields: readonly Field[], conjunction?: string): string {
  const names = fields.map((field) => FIELD_NAMES[field]);
  return listed(names, conjunction);
}

/** Runs with the same note share a line. */
export function noteLines(notes: readonly RunNote[]): string[] {
  return [...groupBy(notes, ({ note }) => note)].map(([note, own]) => {
    const runs = own.map(({ run }) => run);
    return `Run ${firstNames(runs, 1)}: ${note}.`;
  });
}

export function runLine({ id, arm, state, ...run }: RunStanding): string {
  const faults = present(
    run.over && `over the limit on ${fieldList(run.over).replace('total', 'tokens')}`,
    run.never_worked ? 'no usage' : run.unknown.length > 0 && `${fieldList(run.unknown)} unknown`,
  );
  return `${id} (${arm === undefined ? state : `${arm}, ${state}`}): ${faults.join('; ')}`;
}

export function findingLine(finding: RunFinding): string {
  return `${finding.code} (${finding.reason}) at ${placeOf(finding)}`;
}

/** The runs, each with the first place that shows each of its codes, and what the codes mean. */
export function blameBlocks(
  title: string,
  runs: readonly RunStanding[],
  gaps: readonly BlamedGap[],
): Block[] {
  const item = (run: RunStanding): Item => ({
    text: runLine(run),
    details: uniqueBy(run.findings, ({ code }) => code).map(findingLine),
  });
  // A gap repeats its example only to show a detail, or where the list of runs may be cut short.
  const withoutRepeat = (gap: BlamedGap): BlamedGap =>
    runs.length > FEW_ITEMS || gap.example?.detail ? gap : { ...gap, example: undefined };
  return [
    { kind: 'list', title, items: runs.map(item) },
    { kind: 'gaps', title: 'Why', items: gaps.map(withoutRepeat) },
  ];
}

/** For when the runs are too many to name. Causes with no size come first. */
export function blamedCausesTable(title: string, gaps: readonly BlamedGap[]): Block {
  const lines = rankedBy(
    gaps.map((gap) => ({
      ...gap,
      label: gap.code,
      cost: hiddenCost(gap),
      unsized: gap.allowance?.unsized_runs ?? 0,
    })),
    ({ unsized, cost, runs }) => [unsized, cost, runs],
  );
  const hidden = lines.length > MAX_CAUSES ? lines.splice(MAX_CAUSES - 1) : [];
  const money = moneyUpTo(maxOf(lines, ({ cost }) => cost));
  const rest = hidden.length > 0 && `${counted(hidden.length, 'more cause')}: --json`;
  return tableOf({ title, label: 'Cause', rest }, lines, [
    { title: 'Kind', left: true, cell: (it) => KIND_NAMES[it.kind] },
    { title: 'Runs', cell: (it) => digits(it.runs) },
    { title: 'Up to', mayBeEmpty: true, cell: ({ cost }) => cost > 0 && `+${money(cost)}` },
    {
      title: 'Unsized in',
      mayBeEmpty: true,
      cell: (it) => it.unsized && counted(it.unsized, 'run'),
    },
  ]);
}
