import { basename } from 'node:path';
import { isBlank, NO_COUNTS, readCount } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import {
  asArray,
  asNumber,
  asObject,
  asString,
  asTime,
  isObject,
  type JsonObject,
} from '../../json.js';
import type { Scanner } from '../extractor.js';
import { statedLabels } from '../runs.js';

/** What a trial's `config.json` or `result.json` says. */
export interface Trial extends Place {
  name: string;
  jobId?: string;
  /** Absent from a config, which is written before the trial starts. */
  result?: TrialResult;
  labels: RunEvidence['labels'];
}

interface TrialResult {
  id?: string;
  startedAt?: number;
  exceptions: string[];
  /** The steps of a multi-step trial in which the agent ran. */
  steps: string[];
  /** Harbor's own figures, which it copies from the trajectory. */
  entries: Entry[];
  costsUsd: number[];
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

const isTrialResult = (record: JsonObject): boolean =>
  typeof record.trial_name === 'string' && typeof record.task_name === 'string';
const isTrialConfig = (record: JsonObject): boolean =>
  typeof record.trial_name === 'string' && isObject(record.task);
const isJobResult = (record: JsonObject): boolean =>
  record.n_total_trials !== undefined && isObject(record.stats);
const isJobConfig = (record: JsonObject): boolean =>
  typeof record.job_name === 'string' && Array.isArray(record.agents ?? record.datasets);

export function isHarborRecord(record: JsonObject): boolean {
  return (
    isTrialResult(record) || isTrialConfig(record) || isJobResult(record) || isJobConfig(record)
  );
}

export function harborScanner(file: string): Scanner<HarborFacts> {
  const facts: HarborFacts = { trials: [], jobs: [] };
  return {
    read(record, line) {
      if (isTrialResult(record)) facts.trials.push(readResult(record, { file, line }));
      else if (isTrialConfig(record)) facts.trials.push(readConfig(record, { file, line }));
      else if (isJobResult(record)) facts.jobs.push(readJob(record, { file, line }));
    },
    finish: () => (facts.trials.length + facts.jobs.length > 0 ? facts : undefined),
  };
}

function readConfig(config: JsonObject, place: Place): Trial {
  const task = asObject(config.task);
  const path = asString(task.path);
  return {
    ...place,
    name: asString(config.trial_name) ?? '',
    jobId: asString(config.job_id),
    labels: statedLabels({
      agent: asString(asObject(config.agent).name),
      task: asString(task.name) ?? (path && basename(path)),
    }),
  };
}

function readResult(record: JsonObject, place: Place): Trial {
  const agent = asObject(record.agent_info);
  const steps = asArray(record.step_results).filter(isObject);
  const ran = (record.agent_result == null ? steps : [record]).filter((it) => it.agent_result);
  const contexts = ran.map((it) => asObject(it.agent_result));
  const exceptions = [record, ...steps].flatMap(
    (it) => asString(asObject(it.exception_info).exception_type) ?? [],
  );
  const model = asString(asObject(agent.model_info).name);
  return {
    ...place,
    name: asString(record.trial_name) ?? '',
    jobId: asString(asObject(record.config).job_id),
    labels: statedLabels({
      agent: asString(agent.name),
      task: asString(record.task_name),
      reward: rewardOf(asObject(asObject(record.verifier_result).rewards)),
      exception: exceptions[0],
    }),
    result: {
      id: asString(record.id),
      startedAt: asTime(record.started_at),
      exceptions,
      steps: ran.flatMap((it) => asString(it.step_name) ?? []),
      entries: contexts.flatMap((context) => figuresOf(context, model, place)),
      costsUsd: contexts.flatMap((context) => asNumber(context.cost_usd) ?? []),
    },
  };
}

/** A task may give its one reward another name. */
function rewardOf(rewards: JsonObject): number | undefined {
  const all = Object.values(rewards);
  return asNumber(rewards.reward ?? (all.length === 1 ? all[0] : undefined));
}

/** Harbor writes 0 for what it does not know. */
function figuresOf(context: JsonObject, model: string | undefined, place: Place): Entry[] {
  const byModel = Object.entries(asObject(context.model_usage));
  const parts: [string | undefined, unknown][] = byModel.length > 0 ? byModel : [[model, context]];
  return parts
    .map(([name, figures]): Entry => {
      const { n_input_tokens, n_cache_tokens, n_output_tokens } = asObject(figures);
      const counts = {
        ...NO_COUNTS,
        input_tokens: readCount(n_input_tokens),
        cached_input_tokens: readCount(n_cache_tokens),
        output_tokens: readCount(n_output_tokens),
      };
      return { kind: 'remainder', counts, model: name, ...place };
    })
    .filter((entry) => !isBlank(entry.counts));
}

function readJob(record: JsonObject, place: Place): Job {
  const retries = asNumber(asObject(record.stats).n_retries) ?? 0;
  return { ...place, id: asString(record.id), startedAt: asTime(record.started_at), retries };
}
