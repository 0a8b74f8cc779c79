/** How `check` and `compare` name the runs that leave a figure unknown, and the way out. */
import type { BlamedGap, RunFinding, RunStanding } from '../analysis/blame.js';
import { FIELD_NAMES } from '../analysis/check.js';
import type { Field } from '../analysis/figure.js';
import { groupBy } from '../collections.js';
import { FEW_ITEMS, type Block, type Item } from './blocks.js';
import { placeOf } from './words.js';

export function fieldList(fields: readonly Field[], conjunction = 'and'): string {
  const names = fields.map((field) => FIELD_NAMES[field]);
  return [names.slice(0, -1).join(', '), names.at(-1)].filter(Boolean).join(` ${conjunction} `);
}

export function runLine({ id, arm, harness, state, unknown }: RunStanding): string {
  return `${id} (${arm === undefined ? harness : `arm ${arm}`}, ${state}): ${fieldList(unknown)} unknown`;
}

export function findingLine(finding: RunFinding): string {
  return `${finding.code} (${finding.reason}) at ${placeOf(finding)}`;
}

/** A gap repeats its example only to show a detail, or where the list of runs may be cut short. */
export function blameBlocks(
  title: string,
  runs: readonly RunStanding[],
  gaps: readonly BlamedGap[],
): Block[] {
  const brief = (gap: BlamedGap): BlamedGap =>
    runs.length > FEW_ITEMS || gap.example?.detail ? gap : { ...gap, example: undefined };
  return [
    { kind: 'list', title, items: runs.map(runItem) },
    { kind: 'gaps', title: 'Why', gaps: gaps.map(brief) },
  ];
}

/** A run, with the first place that shows each of its codes. */
function runItem(run: RunStanding): Item {
  const byCode = groupBy(run.findings, ({ code }) => code);
  return {
    text: runLine(run),
    details: [...byCode.values()].flatMap(([first]) => (first ? findingLine(first) : [])),
  };
}

export function assumeStep(codes: readonly string[]): string {
  if (codes.length === 0) return '';
  return `Next: the files show no loss, only blind spots. Record the runs with \`fabric-usage meter\`, or vouch for them: --assume ${codes.join(',')}`;
}
