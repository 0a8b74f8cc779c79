/** Makes runs of batches and of logs of responses, so that a response in several files counts once. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { earliest, groupBy, unique } from '../../collections.js';
import { addReply } from '../../providers/gaps.js';
import { replyKey } from '../../providers/reply.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, joinRuns, newRun } from '../runs.js';
import { batchNameOf } from './batch.js';
import { providerGaps } from './gaps.js';
import type { Call, ProviderFacts } from './scan.js';

type File = ScannedFile<ProviderFacts>;

/** The batch results or the logged responses of one file. */
interface Part {
  file: string;
  calls: readonly Call[];
  /** The key of the first call that it shows, whether finished or not. */
  firstKey: string | undefined;
  gaps: Gap[];
}

/** The run that counts each call, by the call's key. */
type Owners = Map<string, RunEvidence>;

/** Each batch is a run, and so is each log, with the calls that no batch or fuller log holds. */
export function linkResponses(files: readonly File[], copies: Copies): RunEvidence[] {
  const owners: Owners = new Map();
  const batches = runsOf('batch', batchParts(files), owners, copies);
  // A log may hold the responses of a batch, without their `custom_id`.
  for (const { key, reply } of files.flatMap(({ facts }) => facts.batched)) {
    const [owner, keyInLog] = [owners.get(key), reply && replyKey(reply)];
    if (owner && keyInLog) owners.set(keyInLog, owner);
  }
  const logs = runsOf('responses', logParts(files), owners, copies);
  const byName = groupBy(batches, (run) => batchNameOf(run.files[0] ?? ''));
  return [...byName.values()].map(joinRuns).concat(logs);
}

function batchParts(files: readonly File[]): Part[] {
  const hasOutput = files.some(
    ({ facts }) => facts.isOpenAiBatch && facts.batched.some((call) => call.reply?.parts.length),
  );
  return files.map((file) => {
    const { batched: calls, isOpenAiBatch } = file.facts;
    const absent = providerGaps.at('batch_output_absent', { file: file.path, line: 1 });
    const gaps = isOpenAiBatch && !hasOutput ? [absent] : [];
    return { file: file.path, calls, firstKey: calls[0]?.key, gaps };
  });
}

function logParts(files: readonly File[]): Part[] {
  const all = files.flatMap(({ facts }) => facts.logged.concat(facts.batched));
  const hasUnfinished = all.some(({ reply }) => reply && reply.status !== 'final');
  const finished = hasUnfinished
    ? all.filter(({ reply }) => reply?.status === 'final' && reply.id)
    : [];
  const finishedKeys = new Map(finished.map(({ key, reply }) => [reply?.id, key]));
  // A response that is unfinished here and finished elsewhere is an early view of that call.
  const laterKey = ({ reply }: Call): string | undefined =>
    reply?.status === 'final' ? undefined : finishedKeys.get(reply?.id);
  return files.map((file) => {
    const { logged, gaps } = file.facts;
    const [first] = logged;
    const place = { file: file.path, line: first?.line ?? 1 };
    return {
      file: file.path,
      calls: logged.filter((call) => !laterKey(call)),
      firstKey: first && (laterKey(first) ?? first.key),
      gaps: [providerGaps.at('provider_log_scope', place), ...gaps],
    };
  });
}

/**
 * Makes a run of each part that has a call which no earlier run counts. The file of any other part
 * is listed with the run that counts its first call.
 */
function runsOf(form: string, all: readonly Part[], owners: Owners, copies: Copies): RunEvidence[] {
  const parts = all.filter(({ firstKey }) => firstKey);
  const marksOf = ({ calls }: Part): string[] => unique(calls.map((call) => call.key));
  const kept = copies.settle({ files: [], copies: [] }, parts, marksOf);
  const runs = new Map(kept.map((part) => [part, claim(form, part, owners)]));
  for (const part of parts) {
    if (runs.get(part)) continue;
    const owner = owners.get(part.firstKey ?? '');
    (copies.isDamaged(part.file) ? owner?.files : owner?.copies)?.push(part.file);
  }
  return [...runs.values()].filter((run) => run !== undefined);
}

/** A run of the calls that have no owner yet. */
function claim(form: string, { file, calls, gaps }: Part, owners: Owners): RunEvidence | undefined {
  const first = calls.find((call) => !owners.has(call.key));
  if (!first) return undefined;
  const run = newRun({
    id: `${form}-${digest(first.key)}`,
    harness: 'provider',
    source: 'export',
    startedAt: earliest(calls.map((call) => call.reply?.time)),
    files: [file],
    gaps,
  });
  for (const { key, line, reply, failure } of calls) {
    if (owners.has(key)) continue;
    owners.set(key, run);
    const place = { file, line };
    if (failure) run.gaps.push(providerGaps.at('request_failed', place, { detail: failure }));
    if (reply) addReply(run, reply, place);
  }
  return run;
}
