import { basename } from 'node:path';
import { isBlank, NO_COUNTS } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { isObjectAt } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { statedLabels } from '../runs.js';
import type { Document, Figures, Step } from './records.js';

/** What a trial's `config.json` or `result.json` says. A config is written before the trial starts. */
export interface Trial extends Place {
  name: string;
  jobId?: string;
  labels: RunEvidence['labels'];
  result?: {
    id?: string;
    startedAt?: number;
    exceptions: string[];
    /** The steps of a multi-step trial in which the agent ran. */
    steps: string[];
    /** Harbor's own figures, which it copies from the trajectory. */
    entries: Entry[];
    costsUsd: number[];
  };
}

export interface Job extends Place {
  id?: string;
  startedAt?: number;
  retries: number;
}

export interface HarborFacts {
  trials: Trial[];
  jobs: Job[];
}

type Kind = 'trial result' | 'trial config' | 'job result' | 'job config';

export function kindOfDocument(record: Document): Kind | undefined {
  if (record.trial_name !== undefined) {
    if (record.task_name !== undefined) return 'trial result';
    if (isObjectAt(record.task)) return 'trial config';
  }
  if (record.n_total_trials !== 'absent' && isObjectAt(record.stats)) return 'job result';
  const listsWork = record.agents === 'list' || record.datasets === 'list';
  return record.job_name !== undefined && listsWork ? 'job config' : undefined;
}

export function scanner(file: string): Scanner<HarborFacts, Document> {
  const facts: HarborFacts = { trials: [], jobs: [] };
  return {
    read(record, line) {
      const [kind, place] = [kindOfDocument(record), { file, line }];
      if (kind === 'trial result') facts.trials.push(readResult(record, place));
      else if (kind === 'trial config') facts.trials.push(readConfig(record, place));
      else if (kind === 'job result') {
        const { id, started_at: startedAt, stats } = record;
        facts.jobs.push({ ...place, id, startedAt, retries: stats.n_retries ?? 0 });
      }
    },
    finish: () => (facts.trials.length + facts.jobs.length > 0 ? facts : undefined),
  };
}

function readConfig({ trial_name = '', job_id, agent, task }: Document, place: Place): Trial {
  const labels = statedLabels({
    agent: agent.name,
    task: task.name ?? (task.path && basename(task.path)),
  });
  return { ...place, name: trial_name, jobId: job_id, labels };
}

function readResult(record: Document, place: Place): Trial {
  const { agent_info: agent, step_results: steps } = record;
  const ran: readonly Step[] = isObjectAt(record.agent_result)
    ? [record]
    : steps.filter((step) => isObjectAt(step.agent_result));
  const exceptions = [record, ...steps].flatMap((it) => it.exception_info.exception_type ?? []);
  return {
    ...place,
    name: record.trial_name ?? '',
    jobId: record.config.job_id,
    labels: statedLabels({
      agent: agent.name,
      task: record.task_name,
      reward: rewardOf(record.verifier_result.rewards),
      exception: exceptions[0],
    }),
    result: {
      id: record.id,
      startedAt: record.started_at,
      exceptions,
      steps: ran.flatMap((step) => step.step_name ?? []),
      entries: ran.flatMap((step) => entriesOf(step, agent.model_info.name, place)),
      costsUsd: ran.flatMap((step) => step.agent_result.cost_usd ?? []),
    },
  };
}

/** A task may give its one reward another name. */
function rewardOf(rewards: ReadonlyMap<string, number | undefined>): number | undefined {
  return rewards.get('reward') ?? (rewards.size === 1 ? [...rewards.values()][0] : undefined);
}

/** Harbor writes 0 for what it does not know, so figures that are all zero say nothing. */
function entriesOf({ agent_result: all }: Step, model: string | undefined, place: Place): Entry[] {
  const parts: [string | undefined, Figures][] =
    all.model_usage.size > 0 ? [...all.model_usage] : [[model, all]];
  return parts
    .map(([name, figures]): Entry => {
      const counts = {
        ...NO_COUNTS,
        input_tokens: figures.n_input_tokens,
        cached_input_tokens: figures.n_cache_tokens,
        output_tokens: figures.n_output_tokens,
      };
      return { kind: 'remainder', counts, model: name, ...place };
    })
    .filter((entry) => !isBlank(entry.counts));
}
