import { countGaps } from '../accounting/count-gaps.js';
import type { Extent, Gap, GapDefinition, GapTable } from '../accounting/gaps.js';
import { DOUBTED, HIDDEN } from '../accounting/hidden.js';
import { losses } from '../accounting/losses.js';
import { sumGaps } from '../accounting/tally.js';
import type { Assumptions } from '../analysis/run.js';
import { splitGaps } from '../analysis/split.js';
import { InputError } from '../errors.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { extractors } from '../extractors/index.js';
import { pricingGaps } from '../pricing/gaps.js';
import { unifyGaps } from '../unify/gaps.js';

export interface GapCode extends Omit<GapDefinition, 'measures' | 'title' | keyof Extent> {
  code: string;
  /** What it can hide, in a sentence. Absent if it nulls no total. */
  hides?: string;
  /** What it takes off the floor, in a sentence. Absent if nothing. */
  doubts?: string;
  /** The format or the stage that can find it. */
  source: string;
}

const tables: readonly (readonly [source: string, table: GapTable])[] = [
  ['losses', losses],
  ['files', fileGaps],
  ['overlap', unifyGaps],
  ['counts', countGaps],
  ['dates', splitGaps],
  ['prices', pricingGaps],
  ['prices', sumGaps],
  ...extractors.map(({ name, gaps }) => [name, gaps] as const),
];

/** Every gap code, with its meaning and the next step. */
export const gapCodes: readonly GapCode[] = tables.flatMap(([source, table]) =>
  Object.entries(table.definitions).map(
    ([code, { reason, kind, summary, remedy, hides, doubts }]) => ({
      code,
      source,
      reason,
      kind,
      summary,
      remedy,
      hides: hides && HIDDEN[hides],
      doubts: doubts && doubts !== 'nothing' ? DOUBTED[doubts] : undefined,
    }),
  ),
);

const definitions = new Map(tables.flatMap(([, table]) => Object.entries(table.definitions)));

export function definitionOf(code: string): GapDefinition | undefined {
  return definitions.get(code);
}

export function harnessName(harness: string): string {
  return extractors.find(({ name }) => name === harness)?.title ?? harness;
}

export function explainCode(code: string): GapCode {
  const known = gapCodes.find((it) => it.code === code);
  if (known) return known;
  throw new InputError(`"${code}" is not a gap code; \`fabric-usage explain\` lists them`);
}

/** A trace can bring codes of its own, in usage that its harness had already reduced. */
export function explainGap(gap: Gap): Pick<GapCode, 'summary' | 'remedy'> {
  const { summary, remedy } = gapCodes.find((it) => it.code === gap.code) ?? {
    summary: 'The trace itself records this gap.',
    remedy: 'Look the code up in the documentation of the program that wrote the trace.',
  };
  return { summary, remedy: gap.remedy ?? remedy };
}

export function assumptionsFrom(codes: readonly string[]): Assumptions {
  for (const { code, kind } of codes.filter((it) => it !== 'all').map(explainCode)) {
    if (kind === 'blind_spot') continue;
    const why = kind === 'loss' ? 'the files show a loss' : 'the source never states the figure';
    throw new InputError(`${code} cannot be assumed: ${why}. Only blind spots can.`);
  }
  return codes.includes('all') ? 'all' : new Set(codes);
}
