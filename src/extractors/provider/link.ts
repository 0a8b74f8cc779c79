import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { concatAll, earliest, groupBy } from '../../collections.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, replyKey } from '../../providers/reply.js';
import type { ScannedFile } from '../extractor.js';
import { digest, fullestFirst, joinRuns } from '../runs.js';
import { batchNameOf } from './batch.js';
import { providerGaps } from './gaps.js';
import type { Call, ProviderFacts } from './scanner.js';

type File = ScannedFile<ProviderFacts>;

/** Each batch is a run, and so is each log, with the calls that no batch or fuller log holds. */
export function linkResponses(files: readonly File[]): RunEvidence[] {
  const owners = new Map<string, RunEvidence>();
  const batches = batchRuns(files, owners);
  const logs = logRuns(files, owners);
  const wholeBatches = [...groupBy(batches, (run) => batchNameOf(run.files[0] ?? '')).values()].map(
    joinRuns,
  );
  return [...wholeBatches, ...logs];
}

function batchRuns(files: readonly File[], owners: Map<string, RunEvidence>): RunEvidence[] {
  const hasOutput = files.some(
    ({ facts }) => facts.isOpenAiBatch && facts.batched.some((call) => call.reply?.parts.length),
  );
  return fullestFirst(files, (facts) => facts.batched.length).flatMap(({ path, facts }) => {
    const place = { file: path, line: 1 };
    const isErrorsAlone = facts.isOpenAiBatch && !hasOutput;
    const gaps = isErrorsAlone ? [providerGaps.at('batch_output_absent', place)] : [];
    const run = claim('batch', path, facts.batched, gaps, owners);
    if (!run) return [];
    for (const { reply } of facts.batched) owners.set((reply && replyKey(reply)) ?? '', run);
    return run;
  });
}

function logRuns(files: readonly File[], owners: Map<string, RunEvidence>): RunEvidence[] {
  const finals = new Map<string | undefined, string>();
  for (const { key, reply } of concatAll(files, ({ facts }) =>
    facts.logged.concat(facts.batched),
  )) {
    if (reply?.status === 'final' && reply.id) finals.set(reply.id, key);
  }
  // A response that is unfinished here and finished elsewhere is an early view of that call.
  const finishedKey = ({ reply }: Call): string | undefined =>
    reply?.status === 'final' ? undefined : finals.get(reply?.id);
  const sizes = new Map(
    files.map(({ facts }) => [facts, facts.logged.filter((call) => !finishedKey(call)).length]),
  );

  const ordered = fullestFirst(files, (facts) => sizes.get(facts) ?? 0);
  return ordered.flatMap(({ path, facts }) => {
    const [first] = facts.logged;
    if (!first) return [];
    const calls = facts.logged.filter((call) => !finishedKey(call));
    if (calls.length === 0) owners.get(finishedKey(first) ?? '')?.copies?.push(path);
    const scope = providerGaps.at('provider_log_scope', { file: path, line: first.line });
    return claim('responses', path, calls, [scope, ...facts.gaps], owners) ?? [];
  });
}

/** A run of the calls that have no owner yet. A file with none is a copy, and joins their owner. */
function claim(
  form: 'batch' | 'responses',
  path: string,
  calls: readonly Call[],
  gaps: Gap[],
  owners: Map<string, RunEvidence>,
): RunEvidence | undefined {
  const first = calls.find((call) => !owners.has(call.key));
  if (!first) {
    if (calls[0]) owners.get(calls[0].key)?.copies?.push(path);
    return undefined;
  }
  const run: RunEvidence = {
    id: `${form}-${digest(first.key)}`,
    harness: 'provider',
    source: 'export',
    outcome: 'unknown',
    startedAt: earliest(calls.map((call) => call.reply?.time)),
    files: [path],
    copies: [],
    labels: {},
    entries: [],
    gaps,
  };
  for (const { key, line, reply } of calls) {
    if (owners.has(key)) continue;
    owners.set(key, run);
    if (!reply) continue;
    const place = { file: path, line };
    for (const entry of entriesOf(reply, place)) run.entries.push(entry);
    run.gaps.push(...gapsOf(reply, place));
  }
  return run;
}
