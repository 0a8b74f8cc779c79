/** What `check` and `compare` both say: figures that are not exact, and the runs to blame. */
import type { Figures } from '../accounting/model-usage-schema.js';
import type { RunNote } from '../analysis/basis.js';
import type { BlamedGap, RunFinding, RunStanding } from '../analysis/blame.js';
import { FIELD_NAMES, type WayToPass } from '../analysis/check.js';
import { gapsOn, type Field } from '../analysis/figure.js';
import type { Measured } from '../analysis/tolerance.js';
import { groupBy, sortedUnique } from '../collections.js';
import { digits, moneyUpTo, shareMissing } from '../numbers.js';
import { FEW_ITEMS, type Block, type Item } from './blocks.js';
import { listed, placeOf } from './words.js';

/** A terminal gets what fits on a screen. Markdown and HTML get every cause and its next step. */
export type Detail = 'brief' | 'full';

/** Writes an amount. `isFloor` makes it a lower bound. */
export type Show = (value: number, isFloor?: boolean) => string;

export const showTokens: Show = (count, isFloor) =>
  isFloor ? `≥${digits(Math.floor(count))}` : digits(count);

/** For an amount that stands alone. A column takes `moneyUpTo` its largest. */
export const showCost: Show = (nanoUsd, isFloor) => moneyUpTo(nanoUsd)(nanoUsd, isFloor);

export const SHOW_METRIC = { cost: showCost, tokens: showTokens };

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
  return listed(
    fields.map((field) => FIELD_NAMES[field]),
    conjunction,
  );
}

/** Runs with the same note share a line. */
export function noteLines(notes: readonly RunNote[]): string[] {
  return [...groupBy(notes, ({ note }) => note)].map(([note, [first, ...others]]) => {
    const more = others.length > 0 ? ` and ${digits(others.length)} more` : '';
    return `Run ${first?.run}${more}: ${note}.`;
  });
}

export function runLine({ id, arm, state, ...run }: RunStanding): string {
  const faults = [
    run.over && `over the limit on ${fieldList(run.over).replace('total', 'tokens')}`,
    run.never_worked ? 'no usage' : run.unknown.length > 0 && `${fieldList(run.unknown)} unknown`,
  ];
  return `${id} (${arm === undefined ? state : `${arm}, ${state}`}): ${faults.filter(Boolean).join('; ')}`;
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
    details: [...groupBy(run.findings, ({ code }) => code).values()].flatMap(([first]) =>
      first ? findingLine(first) : [],
    ),
  });
  // A gap repeats its example only to show a detail, or where the list of runs may be cut short.
  const withoutRepeat = (gap: BlamedGap): BlamedGap =>
    runs.length > FEW_ITEMS || gap.example?.detail ? gap : { ...gap, example: undefined };
  return [
    { kind: 'list', title, items: runs.map(item) },
    { kind: 'gaps', title: 'Why', gaps: gaps.map(withoutRepeat) },
  ];
}
