/** Reads each trajectory of a file into its calls, and its references to other trajectories. */
import { isBlank, NO_COUNTS, type Counts } from '../../accounting/counts.js';
import type { Interval, Place } from '../../accounting/gaps.js';
import { intervalAround } from '../../accounting/intervals.js';
import { copySignals } from '../../accounting/price-signals.js';
import { isObjectAt } from '../../input/fields.js';
import { NO_USAGE, type Reply } from '../../providers/reply.js';
import { replyIn } from '../../providers/response.js';
import { copiedSignals, statedPart } from '../../providers/stated.js';
import { addEvent, type Event } from '../atof/scan.js';
import type { Scanner } from '../extractor.js';
import {
  headerOf,
  isTrajectory,
  trajectoryFields,
  type Step,
  type TrajectoryRecord,
} from './records.js';

/** How one trajectory names another. */
export interface Reference {
  isContinuation: boolean;
  path?: string;
  trajectoryId?: string;
  sessionId?: string;
}

interface StepCall {
  reply: Reply;
  /** The converter's own price for it. */
  costUsd: number | undefined;
  /** Where its counts come from. Relay's `metrics` can count the cache, or a cached reply, twice. */
  origin: 'response' | 'metrics' | 'relay_metrics';
  /** It is a subagent's, though it stands among the main agent's steps. */
  isSidechain: boolean;
}

export interface Trajectory extends Place {
  sessionId?: string;
  trajectoryId?: string;
  agent?: string;
  /** From its first step to its last, if they have times. */
  span?: Interval;
  /**
   * For each step, its time, length and counts as one string. An older copy's list is the start of
   * a newer copy's.
   */
  stepKeys: string[];
  calls: StepCall[];
  references: Reference[];
  /** The trajectory that it is embedded in, as an index into the file's trajectories. */
  host?: number;
  isFromRelay: boolean;
  /** `final_metrics`, unless Relay wrote them. */
  totals?: { counts: Counts; costUsd?: number };
  /** How many of Relay's requests have no step with a reply. */
  unansweredRequests: number;
  /** Set if the version is not one that can be read. */
  unsupportedVersion?: string;
}

export interface AtifFacts {
  trajectories: Trajectory[];
  /** An embedded event log, which stands in for its trajectory's steps. */
  events: Event[];
}

export function scanner(file: string): Scanner<AtifFacts, TrajectoryRecord> {
  const facts: AtifFacts = { trajectories: [], events: [] };
  return {
    read(record, line) {
      if (!isTrajectory(record)) return;
      const events = record.extra.observed_events;
      for (const event of events) addEvent(facts.events, event, file, line);
      if (events.some((event) => event.kind === 'scope')) return;

      const pending: [TrajectoryRecord, host?: number][] = [[headerOf(record)]];
      for (const [document, host] of pending) {
        const index = facts.trajectories.push(readTrajectory(document, { file, line }, host)) - 1;
        for (const child of document.subagent_trajectories) {
          if (child.kind === 'object') pending.push([child.read(trajectoryFields), index]);
        }
      }
    },
    finish: () => facts,
  };
}

function readTrajectory(document: TrajectoryRecord, place: Place, host?: number): Trajectory {
  const steps = document.steps.filter(isObjectAt);
  const version = document.schema_version ?? 'ATIF-v1.';
  const isSupported = version.startsWith('ATIF-v1.');
  const isFromRelay = steps.some(relayCallOf);
  return {
    ...place,
    sessionId: document.session_id,
    trajectoryId: document.trajectory_id,
    agent: document.agent.name,
    span: intervalAround(steps.map((step) => step.timestamp.time)),
    stepKeys: steps.map(({ timestamp, message, metrics }) =>
      [timestamp.text, message, metrics.prompt_tokens, metrics.completion_tokens].join(),
    ),
    calls: isSupported ? callsOf(steps, document.agent) : [],
    references: referencesOf(document, steps),
    host,
    isFromRelay,
    totals: isSupported && !isFromRelay ? totalsOf(document) : undefined,
    unansweredRequests: unansweredRequests(steps),
    unsupportedVersion: isSupported ? undefined : version.slice(0, 20),
  };
}

function relayCallOf(step: Step): string | undefined {
  return step.extra.ancestry.function_id;
}

function callsOf(steps: readonly Step[], agent: TrajectoryRecord['agent']): StepCall[] {
  const calls: StepCall[] = [];
  let current: StepCall | undefined;
  for (const step of steps) {
    const isPrompt = step.source === 'user' || step.source === 'system';
    if (isPrompt || step.is_copied_context || step.llm_call_count === 0) {
      current = undefined;
      continue;
    }
    // Harbor splits a Claude Code reply into a step for each tool, and gives only the first metrics.
    const call = callOf(step, agent);
    if (call) calls.push((current = call));
    const tools = step.tool_calls.flatMap(({ function_name }) => function_name ?? []);
    if (current && tools.length > 0 && current.origin !== 'response') {
      current.reply.tools = [...(current.reply.tools ?? []), ...tools];
    }
  }
  return calls;
}

/** Undefined for a step that neither has counts nor says that it called a model. */
function callOf(step: Step, agent: TrajectoryRecord['agent']): StepCall | undefined {
  const { metrics, llm_call_count: callCount } = step;
  const model = step.model_name ?? agent.model_name;
  const { time } = step.timestamp;
  const call = (reply: Reply, origin: StepCall['origin'], costUsd?: number): StepCall => {
    return { reply, costUsd, origin, isSidechain: step.extra.is_sidechain ?? false };
  };
  const raw = replyIn(step.extra.llm_response);
  if (raw.status !== 'absent') return call({ ...raw, model: raw.model ?? model, time }, 'response');

  const isRelays = relayCallOf(step) !== undefined;
  const counts = countsOf(step, isRelays, agent.name);
  const isStated = counts.input_tokens !== null || counts.output_tokens !== null;
  if (!isStated && callCount === null) return undefined;
  // Converters write 0 for what they do not know, and no real call is free of tokens.
  if (isBlank(counts)) return call({ ...NO_USAGE, time }, 'metrics');

  const part = statedPart(counts);
  // Relay adds cache reads and writes together, so neither is known.
  if (isRelays) part.counts = { ...part.counts, cached_input_tokens: null };
  if ((callCount ?? 1) > 1) Object.assign(part, { kind: 'remainder', requests: callCount });
  copySignals(part, copiedSignals(metrics.extra.whole, counts));
  const reply: Reply = { id: raw.id, model, time, status: 'final', parts: [part] };
  // Relay's cost is left out, as it mixes reported with estimated amounts.
  return isRelays ? call(reply, 'relay_metrics') : call(reply, 'metrics', metrics.cost_usd);
}

function countsOf({ metrics }: Step, isRelays: boolean, agent = ''): Counts {
  const extra = metrics.extra.counts;
  const writes =
    extra.cache_creation_input_tokens ?? extra.cache_write_input_tokens ?? extra.cache_write_tokens;
  // For these two agents, Harbor leaves out a cache count of zero.
  const omitsZeroCache = agent === 'codex' || agent.startsWith('terminus');
  return {
    input_tokens: metrics.prompt_tokens,
    cached_input_tokens: metrics.cached_tokens ?? (omitsZeroCache ? 0 : null),
    cache_write_input_tokens: isRelays ? null : writes,
    output_tokens: metrics.completion_tokens,
    reasoning_tokens:
      extra.reasoning_tokens ?? extra.reasoning_output_tokens ?? extra.thoughts_tokens,
  };
}

function referencesOf(document: TrajectoryRecord, steps: readonly Step[]): Reference[] {
  const references = steps
    .filter((step) => !step.is_copied_context)
    .flatMap((step) => step.observation.results)
    .flatMap((result) => result.subagent_trajectory_ref.filter(isObjectAt))
    .map((reference) => ({
      isContinuation: false,
      path: reference.trajectory_path,
      trajectoryId: reference.trajectory_id,
      sessionId: reference.session_id,
    }));
  const path = document.continued_trajectory_ref;
  return path === undefined ? references : [...references, { isContinuation: true, path }];
}

function totalsOf({ final_metrics: totals }: TrajectoryRecord): Trajectory['totals'] {
  const counts = {
    ...NO_COUNTS,
    input_tokens: totals.total_prompt_tokens,
    cached_input_tokens: totals.total_cached_tokens,
    output_tokens: totals.total_completion_tokens,
  };
  const isStated = (counts.input_tokens ?? 0) !== 0 || (counts.output_tokens ?? 0) !== 0;
  return isStated ? { counts, costUsd: totals.total_cost_usd } : undefined;
}

/** Relay writes a call's request as a `user` step, and its reply as an `agent` step. */
function unansweredRequests(steps: readonly Step[]): number {
  const callsOn = (source: string): Set<string> =>
    new Set(steps.flatMap((step) => (step.source === source && relayCallOf(step)) || []));
  const answered = callsOn('agent');
  return [...callsOn('user')].filter((call) => !answered.has(call)).length;
}
