import { NO_COUNTS, readCount, type Counts } from '../../accounting/counts.js';
import type { Place } from '../../accounting/gaps.js';
import { earliest } from '../../collections.js';
import {
  asArray,
  asNumber,
  asObject,
  asString,
  asTime,
  isObject,
  type JsonObject,
} from '../../json.js';
import { EventScanner, type Event } from '../atof/events.js';
import type { Scanner } from '../extractor.js';
import { readStep, relayCallOf, type StepCall } from './steps.js';

/** How one trajectory names another. */
export interface Reference {
  isContinuation: boolean;
  path?: string;
  trajectoryId?: string;
  sessionId?: string;
}

export interface Trajectory extends Place {
  sessionId?: string;
  trajectoryId?: string;
  agent?: string;
  startedAt?: number;
  /** Its ids and a sketch of each step. An older copy's trail is a prefix of a newer one's. */
  trail: string;
  calls: StepCall[];
  references: Reference[];
  /** The trajectory that it is embedded in, as an index into the file's trajectories. */
  host?: number;
  /** `final_metrics`, unless Relay wrote them. */
  totals?: { counts: Counts; costUsd?: number };
  hasUnansweredRequest: boolean;
  /** Set if the version is not one that can be read. */
  unsupportedVersion?: string;
}

export interface AtifFacts {
  trajectories: Trajectory[];
  /** Relay's plugin embeds the run's whole event log, which then stands in for the steps. */
  events: Event[];
}

/** Version 2 is a draft, in which a header line is followed by one line for each step. */
function headerOf(record: JsonObject): JsonObject {
  return record.type === 'meta' ? asObject(record.meta) : record;
}

export function isTrajectory(record: JsonObject): boolean {
  return asString(headerOf(record).schema_version)?.startsWith('ATIF-v') ?? false;
}

export class TrajectoryScanner implements Scanner<AtifFacts> {
  readonly #path: string;
  readonly #trajectories: Trajectory[] = [];
  readonly #events: EventScanner;

  constructor(path: string) {
    this.#path = path;
    this.#events = new EventScanner(path);
  }

  read(record: JsonObject, line: number): void {
    if (!isTrajectory(record)) return;
    const events = asArray(asObject(record.extra).observed_events).filter(isObject);
    for (const event of events) this.#events.read(event, line);
    if (events.some((event) => event.kind === 'scope')) return;

    const pending: [JsonObject, number | undefined][] = [[headerOf(record), undefined]];
    for (const [document, host] of pending) {
      const trajectory = readTrajectory(document, { file: this.#path, line });
      const index = this.#trajectories.push({ ...trajectory, host }) - 1;
      for (const child of asArray(document.subagent_trajectories).filter(isObject)) {
        pending.push([child, index]);
      }
    }
  }

  finish(): AtifFacts {
    return { trajectories: this.#trajectories, events: this.#events.finish() };
  }
}

function readTrajectory(document: JsonObject, place: Place): Trajectory {
  const steps = asArray(document.steps).filter(isObject);
  const version = asString(document.schema_version) ?? 'ATIF-v1.';
  const isSupported = version.startsWith('ATIF-v1.');
  const agent = asString(asObject(document.agent).name);
  const producer = {
    model: asString(asObject(document.agent).model_name),
    omitsZeroCache: /^(?:terminus|codex$)/.test(agent ?? ''),
  };
  const sessionId = asString(document.session_id);
  const trajectoryId = asString(document.trajectory_id);
  return {
    ...place,
    sessionId,
    trajectoryId,
    agent,
    startedAt: earliest(steps.map((step) => asTime(step.timestamp))),
    trail: `${[sessionId, trajectoryId, agent].join()};${steps.map(sketchOf).join('')}`,
    calls: isSupported ? steps.flatMap((step) => readStep(step, producer) ?? []) : [],
    references: referencesOf(document, steps),
    totals: isSupported && !steps.some(relayCallOf) ? totalsOf(document) : undefined,
    hasUnansweredRequest: hasUnansweredRequest(steps),
    unsupportedVersion: isSupported ? undefined : version.slice(0, 20),
  };
}

function sketchOf({ timestamp, message, metrics }: JsonObject): string {
  const { prompt_tokens, completion_tokens } = asObject(metrics);
  const counts = [prompt_tokens, completion_tokens].map(readCount);
  return `${[asString(timestamp), asString(message)?.length, ...counts].join()};`;
}

function referencesOf(document: JsonObject, steps: readonly JsonObject[]): Reference[] {
  const references = steps
    .filter((step) => step.is_copied_context !== true)
    .flatMap((step) => asArray(asObject(step.observation).results))
    .flatMap((result) => asArray(asObject(result).subagent_trajectory_ref).filter(isObject))
    .map((reference) => ({
      isContinuation: false,
      path: asString(reference.trajectory_path),
      trajectoryId: asString(reference.trajectory_id),
      sessionId: asString(reference.session_id),
    }));
  const path = asString(document.continued_trajectory_ref);
  return path === undefined ? references : [...references, { isContinuation: true, path }];
}

function totalsOf(document: JsonObject): Trajectory['totals'] {
  const metrics = asObject(document.final_metrics);
  const counts = {
    ...NO_COUNTS,
    input_tokens: readCount(metrics.total_prompt_tokens),
    cached_input_tokens: readCount(metrics.total_cached_tokens),
    output_tokens: readCount(metrics.total_completion_tokens),
  };
  const isStated = (counts.input_tokens ?? 0) !== 0 || (counts.output_tokens ?? 0) !== 0;
  return isStated ? { counts, costUsd: asNumber(metrics.total_cost_usd) } : undefined;
}

function hasUnansweredRequest(steps: readonly JsonObject[]): boolean {
  const answered = new Set(steps.filter((step) => step.source === 'agent').map(relayCallOf));
  return steps.some(
    (step) => step.source === 'user' && relayCallOf(step) && !answered.has(relayCallOf(step)),
  );
}
