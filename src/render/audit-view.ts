/** The screen of `audit`, and the same content for Markdown. */
import { isDeepStrictEqual } from 'node:util';
import type { CostByClass } from '../accounting/model-usage-schema.js';
import { provenanceOf } from '../analysis/basis.js';
import { COST_CLASSES } from '../analysis/difference.js';
import type { Digest } from '../analysis/digest.js';
import { gapsOn, valuesOf } from '../analysis/figure.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import { modelRows, onlyLikelyModel } from '../analysis/models.js';
import type { GapSummary } from '../analysis/report-schema.js';
import { spendingOf } from '../analysis/spending.js';
import { sumBy, unique } from '../collections.js';
import { counted, digits, dollars } from '../numbers.js';
import { harnessName } from '../pipeline/gap-codes.js';
import { notes, present, viewOf, type Block, type View } from './blocks.js';
import { causesTable, largestCausesFirst } from './causes.js';
import {
  caveatsOf,
  commandOn,
  dateIn,
  disagreementLine,
  priceLines,
  skippedLine,
} from './source-words.js';
import {
  costliestLines,
  amountInDoubt,
  groupLines,
  groupTitle,
  modelLines,
  spendingTable,
  unsizedNote,
  type Line,
} from './tables.js';
import type { Style } from './terminal.js';
import { text } from './text.js';
import { CLASS_NAMES, firstNames, listed, MARKS, runsByState } from './words.js';

/** How many of each thing a view has room for. */
interface Room {
  models: number;
  causes: number;
  remarks: number;
}

const SCREEN_LINES = 24;
/** From the most generous to the tightest. The first that fits the screen is used. */
const ROOMS: readonly Room[] = [
  { models: 12, causes: 8, remarks: 3 },
  { models: 8, causes: 5, remarks: 2 },
  ...[7, 6, 5].map((models) => ({ models, causes: 4, remarks: 1 })),
  ...[5, 4, 3].map((models) => ({ models, causes: 3, remarks: 1 })),
  ...[2, 1].map((rows) => ({ models: rows, causes: rows, remarks: 1 })),
];
const TIGHTEST: Room = { models: 1, causes: 1, remarks: 0 };
const ALL: Room = { models: 40, causes: Infinity, remarks: Infinity };
const MAX_NAMES = 3;

export function auditText(
  digest: Digest,
  style: Style,
  { why = false, paths = [] }: { why?: boolean; paths?: readonly string[] } = {},
): string {
  if (why) return text(auditView(digest, style.width), style);
  const screenOf = (shown: Digest, room: Room): string =>
    text(viewOf('', [...summaryBlocks(shown, room, style.width), nextSteps(shown, paths)]), style);
  // The groups were asked for, so they are shown whole, and the rest is what must fit.
  const rest = { ...digest, groups: [], outerGroups: [] };
  const room = ROOMS.find((it) => screenOf(rest, it).trimEnd().split('\n').length <= SCREEN_LINES);
  return screenOf(digest, room ?? TIGHTEST);
}

/** Everything: each cause with its file, its line and a next step. */
export function auditView(digest: Digest, width = Infinity): View {
  const blocks = summaryBlocks(digest, { ...ALL, causes: 0 }, width);
  return viewOf('Token usage', [...blocks, ...whyBlocks(digest)]);
}

export function whyBlocks({ gaps }: Digest): Block[] {
  const where = (isOnTotal: boolean): GapSummary[] =>
    largestCausesFirst(gaps).filter(({ affects }) => (affects === 'total') === isOnTotal);
  return [
    { kind: 'gaps', title: 'Why these totals are not exact', gaps: where(true), whole: true },
    { kind: 'gaps', title: 'Why other figures are unknown', gaps: where(false), whole: true },
  ];
}

function summaryBlocks(digest: Digest, room: Room, width: number): Block[] {
  const { grouped_by: by, groups, outerGroups, totals } = digest;
  const all: Line = { label: 'All', spending: spendingOf(totals), bold: true };
  const withSum = (lines: Line[], runs?: number): Line[] =>
    lines.length === 1 && isDeepStrictEqual(lines[0]?.spending, all.spending)
      ? lines
      : [...lines, { ...all, runs }];
  const tableOf = (label: string, lines: Line[]): Block & { kind: 'table' } => ({
    kind: 'table',
    title: '',
    ...spendingTable(label, lines, exactWord(digest)),
  });
  const models = modelLines(totals, onlyLikelyModel(digest.likelyModels));
  const runs = by === 'run' ? undefined : digest.runs.length;
  const tables = [
    ...(by ? [tableOf(groupTitle(by), withSum(groupLines(by, groups, outerGroups), runs))] : []),
    ...(by?.split(',').includes('model')
      ? []
      : [tableOf('Model', withSum(costliestLines(models, room.models)))]),
  ];
  const lastTable = tables.at(-1);
  if (lastTable)
    lastTable.notes = present(
      room.remarks > 0 && classLine(digest),
      ...nullLines(digest),
      ...costLines(digest),
    );
  return [
    headline(digest, width),
    ...tables,
    causesTable(digest.gaps, room.causes),
    { kind: 'notes', lines: remarks(digest, room.remarks) },
  ];
}

/** On a narrow screen the harnesses' names go first, and then the states get a line of their own. */
function headline(digest: Digest, width: number): Block {
  const states = statesOf(digest);
  const caveats = caveatsOf(provenanceOf(digest));
  const oneLine = [digest, { ...digest, harnesses: [] }]
    .map((it) => `${subject(it)}: ${states}`)
    .find(({ length }) => length <= width);
  return oneLine
    ? { kind: 'lead', text: oneLine, notes: caveats }
    : { kind: 'lead', text: subject(digest), notes: [states, ...caveats] };
}

export function subject({ runs, harnesses, span, time_zone }: Digest): string {
  const date = dateIn(time_zone);
  const days = span ? unique([date(span.from), date(span.until)]).join(' to ') : '';
  const names =
    harnesses.length <= MAX_NAMES
      ? listed(harnesses.map(harnessName))
      : `${harnesses.length} kinds`;
  return `${counted(runs.length, 'run')}${names && ` of ${names}`}${days && `, ${days}`}`;
}

/** Each state comes with its mark, which makes this the legend of the tables too. */
export function statesOf({ by_state, assumedRuns, runs: all }: Digest): string {
  return runsByState(by_state, assumedRuns)
    .map(({ state, runs }) => {
      const name = state === 'exact' || state === 'assumed' ? state : `${state} (${MARKS[state]})`;
      return all.length === 1 ? name : `${runs === all.length ? 'all' : digits(runs)} ${name}`;
    })
    .join(', ');
}

export function exactWord({ by_state, assumedRuns }: Digest): string {
  if (assumedRuns === 0) return 'exact';
  return by_state[0]?.runs === assumedRuns ? 'assumed' : 'exact or assumed';
}

/** Names the figures that the JSON has as null, and says what stands in their place here. */
function nullLines({ totals }: Digest): string[] {
  const spending = spendingOf(totals);
  const nulls = (['input', 'output', 'cost'] as const).filter((name) => !spending[name].isExact);
  const { unsizedRuns } = amountInDoubt(spending);
  return present(
    nulls.length > 0 &&
      `Not exact, so null in JSON: ${nulls.join(', ')}. Shown is the least they can be.`,
    unsizedRuns > 0 && unsizedNote(unsizedRuns),
  );
}

/** The classes' shares of the cost that was seen, the largest first. */
export function classLine({ totals: { cost } }: Digest): string | false {
  const amountOf = (name: keyof CostByClass): number => cost.by_class_nano_usd?.[name] ?? 0;
  const whole = sumBy(COST_CLASSES, amountOf);
  const shares = COST_CLASSES.map((name) => ({
    name: CLASS_NAMES[name],
    percent: Math.round((amountOf(name) * 100) / whole),
  }))
    .filter(({ percent }) => percent > 0)
    .sort((a, b) => b.percent - a.percent)
    .map(({ name, percent }) => `${name} ${percent}%`);
  return shares.length > 0 && `Spent on: ${shares.join(', ')}.`;
}

export function costLines(digest: Digest): string[] {
  const { totals } = digest;
  const { known, observed } = valuesOf(totals, 'reported_cost');
  const reported = observed ?? 0;
  const unlisted = modelRows(totals)
    .filter((row) =>
      gapsOn(row, ['estimated_cost']).some(({ code }) => code === 'model_not_in_catalog'),
    )
    .map(({ model }) => model);
  return present(
    ...priceLines(provenanceOf(digest)),
    unlisted.length > 0 && `No price for: ${firstNames(unlisted, MAX_NAMES)}`,
    reported > 0 &&
      `Providers reported a cost of ${dollars(reported)}${known === null ? ', for some of the calls' : ''}.`,
  );
}

/** What others say of the runs, and the files that were passed over. */
export function remarks(digest: Digest, max: number): string[] {
  const { notes: said, disagreements, skipped } = digest;
  const lines = [
    said.map(({ run, note }) => `Run ${run}: ${note}`),
    disagreements.map((it) => disagreementLine(it, it.run)),
  ];
  const hidden = sumBy(lines, ({ length }) => Math.max(0, length - max));
  return present(
    ...lines.flatMap((some) => some.slice(0, max)),
    hidden > 0 &&
      `${max > 0 ? `${digits(hidden)} more such` : `${counted(hidden, 'remark')} on single runs`}: --why lists them.`,
    max > 1 && likelyModelsLine(digest),
    skippedLine(skipped, max === Infinity),
  );
}

/** Needed only where the table of models cannot name a single one in place of `(unknown)`. */
function likelyModelsLine({ likelyModels: all, grouped_by: by }: Digest): string | false {
  const names = all.filter((name) => name !== UNKNOWN_KEY);
  const isInTable = all.length === 1 && !by?.split(',').includes('model');
  if (names.length === 0 || isInTable) return false;
  const which = names.length < all.length ? 'Some tokens' : 'Tokens';
  return `${which} that name no model are likely from: ${firstNames(names, MAX_NAMES)}`;
}

function nextSteps({ costliest: [first], runs, gaps }: Digest, paths: readonly string[]): Block {
  const show = commandOn(paths, 'show', first?.short_id);
  if (runs.length === 1) {
    return notes(
      `Where its money went: ${show}`,
      gaps.length > 0 && 'What to do about its gaps: --why',
    );
  }
  const steps = [`Costliest runs: ${commandOn(paths, 'runs')}.`, `The first: ${show}.`];
  return paths.length === 0 ? notes(steps.join(' ')) : notes(...steps);
}
