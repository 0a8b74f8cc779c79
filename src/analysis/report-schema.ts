import { z } from 'zod';
import { OUTCOMES, SOURCES } from '../accounting/evidence.js';
import { gapKeys, modelUsageSchema } from '../accounting/model-usage-schema.js';
import { STATES } from '../accounting/tally.js';

// Other modules import only types from here, so that zod is not loaded on every start.

const place = {
  file: z.string().describe('The file that shows the gap.'),
  line: z.int().min(1).describe('Its line, or in a database its row.'),
  detail: z.string().optional().describe('What the file shows there.'),
};

const size = z
  .object({
    total_tokens: z.int().min(0).describe('In tokens.'),
    estimated_cost_nano_usd: z.int().min(0).describe('In cost.'),
    unsized_runs: z.int().min(1).optional().describe('The runs in which it cannot be sized.'),
    unpriced_runs: z.int().min(1).optional().describe('The runs in which only its tokens can be.'),
  })
  .meta({
    id: 'GapSize',
    description: 'What a code adds to the allowance, as far as it is sized.',
  });

const finding = z.object({
  code: gapKeys.code,
  ...place,
  allowance: size.optional().describe("On a code's first finding: for all of the run's."),
});

const identity = z
  .object({
    source: z.enum(SOURCES).describe('Where its counts were taken.'),
    aliases: z.array(z.string()).describe('The other names that formats know it by.'),
    ended_at: z.iso.datetime({ offset: true }).optional().describe('When it ended.'),
    records: z.int().optional().describe('How many records its traces had.'),
    fingerprint: z
      .object({ ids: z.string(), others: z.string(), has_sums: z.boolean() })
      .describe('Hashes of its calls.'),
  })
  .describe('Lets a later audit know this work again in other files, so that it counts once.');

const run = z.object({
  id: z.string().describe('The same in every audit of this run.'),
  harness: z.string().describe('Its format, as --harness names it.'),
  state: z.enum(STATES).describe('Whether its input and output are known.'),
  outcome: z.enum(OUTCOMES).describe('How it ended. A failed run can be exact.'),
  started_at: z.iso.datetime({ offset: true }).nullable().describe('Null if no file says.'),
  cut_to: z
    .object({ since: z.iso.datetime().optional(), before: z.iso.datetime().optional() })
    .optional()
    .describe('Set if --since or --until left out some of the run. Its figures are for the rest.'),
  project: z
    .string()
    .optional()
    .describe('Its repository, if `labels.project` is a worktree or a subfolder of that.'),
  files: z.array(z.string()).describe('The files that it was read from.'),
  labels: z
    .record(z.string(), z.union([z.string(), z.number()]))
    .describe('Such as `project`, `agent`, `task`, `reward` and `note`.'),
  assumed: z.array(z.string()).describe('The codes that were lifted for this run.'),
  model_usage: modelUsageSchema,
  findings: z.array(finding).describe('Where each of its gaps shows.'),
  claimed: z
    .object({ input_tokens: z.number(), output_tokens: z.number() })
    .optional()
    .describe('The totals that a program around the harness, such as Harbor, states for the run.'),
  identity: identity.optional(),
});

const subtotals = z
  .array(z.object({ state: z.enum(STATES), runs: z.int(), model_usage: modelUsageSchema }))
  .describe('A subtotal for each state that has runs.');

const group = z.object({
  key: z.string().describe('Its value of --by. With two keys, both values, joined by a comma.'),
  keys: z.array(z.string()).optional().describe('With two keys, each value on its own.'),
  runs: z.int().describe('How many runs have a part in it.'),
  runs_known: z.int().describe('How many of those parts are exact.'),
  model_usage: modelUsageSchema,
  by_state: subtotals,
});

const gapSummary = z.object({
  code: gapKeys.code,
  reason: gapKeys.reason,
  kind: gapKeys.kind,
  affects: z.enum(['total', 'detail', 'cost']).describe('The most that it nulls.'),
  runs: z.int().describe('How many runs have it.'),
  allowance: size.optional().describe('Absent if it nulls no total or estimate of the whole.'),
  summary: z.string().describe('What happened.'),
  remedy: z.string().describe('The next step.'),
  example: z.object(place).describe('One place where it shows.'),
});

const exclusion = z.object({
  pattern: z.string().describe('As it was given.'),
  paths: z
    .array(z.string())
    .describe('The files and folders that it matched, which were not read.'),
  files: z.int().describe('How many files those are or hold.'),
  tasks: z.array(z.string()).describe('The tasks that it matched in the other files.'),
  runs: z.int().describe('How many runs those tasks had.'),
});

export const reportSchema = z
  .object({
    schema_version: z.literal(1).describe('The version of this format.'),
    assumed: z.array(z.string()).describe('The codes that were lifted.'),
    price_lists: z
      .array(z.string())
      .describe("What the runs were priced on: the catalog's version, and a --prices file's hash."),
    catalog: z
      .object({
        date: z.iso.date().describe('When the bundled prices were published.'),
        later_runs: z.int().describe('The runs with calls more than 30 days after that.'),
      })
      .optional()
      .describe('The age of the prices.'),
    config: z.string().optional().describe('The configuration file that was used.'),
    saved_reports: z
      .array(z.string())
      .optional()
      .describe('The reports that runs were taken from.'),
    selection: z
      .object({
        since: z.iso.datetime().optional(),
        before: z.iso.datetime().optional(),
        harnesses: z.array(z.string()).optional(),
        projects: z.array(z.string()).optional(),
        runs_left_out: z.int(),
      })
      .optional()
      .describe('The filters. Dates go by the time of each call.'),
    excluded: z.array(exclusion).optional().describe('What each pattern of --exclude left out.'),
    totals: modelUsageSchema,
    by_state: subtotals,
    gaps: z.array(gapSummary).describe("The runs' findings, grouped by code, worst first."),
    grouped_by: z.string().optional().describe('One key, or two joined by a comma.'),
    time_zone: z.string().optional().describe('The zone of the dates, if it is not UTC.'),
    groups: z.array(group).describe('The subtotals of --by.'),
    runs: z.array(run).describe('In the order of their starts.'),
    skipped: z.array(z.string()).describe('Files in the given folders that are not traces.'),
  })
  .meta({ title: 'fabric-usage report' });

export type Report = z.infer<typeof reportSchema>;
export type RunReport = z.infer<typeof run>;
export type Exclusion = z.infer<typeof exclusion>;
export type Finding = z.infer<typeof finding>;
export type Group = z.infer<typeof group>;
export type Subtotal = Report['by_state'][number];
export type GapSize = z.infer<typeof size>;
export type GapSummary = z.infer<typeof gapSummary>;
