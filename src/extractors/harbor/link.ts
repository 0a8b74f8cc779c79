import { dirname } from 'node:path';
import type { Folder, Outcome, RunEvidence } from '../../accounting/evidence.js';
import { groupBy } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { digest, newRun, totalInUsd } from '../runs.js';
import { harborGaps } from './gaps.js';
import type { HarborFacts, Job, Trial } from './scan.js';

const CANCELLED = 'CancelledError';
const AGENT_STOPPED = ['AgentTimeoutError', CANCELLED];

/** Each trial and job as Harbor's own files show it. A trial is a folder, which has the agent's logs. */
export function linkHarborFiles(files: readonly ScannedFile<HarborFacts>[]): RunEvidence[] {
  const trials = files.flatMap(({ facts }) => facts.trials);
  const jobs = files.flatMap(({ facts }) => facts.jobs);
  const resultIds = new Map(
    trials.flatMap((trial) => (trial.result ? [[folderKey(trial), trial.result.id] as const] : [])),
  );
  const identityOf = (trial: Trial): string =>
    `${trial.name} ${trial.jobId ?? resultIds.get(folderKey(trial))}`;
  return [
    ...Array.from(groupBy(trials, identityOf).values(), runOfTrial),
    ...Array.from(groupBy(jobs, (job) => job.id ?? job.file).values(), runOfRetries),
  ];
}

function folderKey({ name, file }: Trial): string {
  return `${name} ${dirname(file)}`;
}

function runOfTrial(records: readonly Trial[]): RunEvidence {
  const trial = records.find(({ result }) => result) ?? (records[0] as Trial);
  const { name, result, labels } = trial;
  const wasStopped = !result || result.exceptions.some((type) => AGENT_STOPPED.includes(type));
  return {
    id: name,
    harness: 'harbor',
    source: 'summary',
    folder: { roleOf, expected: expectedTraces(trial) },
    outcome: outcomeOf(trial),
    startedAt: result?.startedAt,
    files: [trial.file],
    copies: records.map(({ file }) => file),
    labels: { task: name.replace(/__\w+$/, ''), ...labels },
    entries: result?.entries ?? [],
    gaps: wasStopped ? [harborGaps.at('trial_stopped', trial)] : [],
    harnessEstimates: totalInUsd(result?.costsUsd ?? []),
  };
}

function roleOf(path: string): ReturnType<Folder['roleOf']> {
  const [top] = path.replace(/^steps\/[^/]+\//, '').split('/');
  if (top === 'verifier' || top === 'user-agent') return 'bystander';
  if (top === 'artifacts') return 'output';
  return /(?:^|\/)trajectory[^/]*\.json$/.test(path) ? 'export' : 'trace';
}

function expectedTraces(trial: Trial): Folder['expected'] {
  const { steps = [], entries = [] } = trial.result ?? {};
  // Harbor's own figures can be far above what the agent's log shows, so they are no floor.
  const ofTrial = (name: 'no_trace' | 'no_counts'): Folder['expected'] => [
    { subfolder: '', gap: harborGaps.at(name, trial, { doubts: 'everything' }) },
  ];
  return [
    ...ofTrial('no_trace'),
    ...(entries.length > 0 ? [] : ofTrial('no_counts')),
    ...steps.map((step) => ({
      subfolder: `steps/${step}/`,
      gap: harborGaps.at('no_trace', trial, { detail: `step ${step}` }),
    })),
  ];
}

/** How the trial ran. Whether the agent solved its task is the reward. */
function outcomeOf({ result }: Trial): Outcome {
  if (!result) return 'unknown';
  if (result.exceptions.includes(CANCELLED)) return 'cancelled';
  return result.exceptions.length > 0 ? 'failed' : 'succeeded';
}

/** No file says which trials were retried, so their lost attempts are one run of the job's. */
function runOfRetries(records: readonly Job[]): RunEvidence {
  const job = records.reduce((most, it) => (it.retries > most.retries ? it : most));
  const detail = `n_retries is ${job.retries}`;
  return newRun({
    id: `retries-${job.id ?? digest(job.startedAt ?? 0)}`,
    harness: 'harbor',
    source: 'summary',
    outcome: 'failed',
    startedAt: job.startedAt,
    files: [job.file],
    copies: records.map(({ file }) => file),
    gaps: job.retries > 0 ? [harborGaps.at('retries', job, { detail })] : [],
  });
}
