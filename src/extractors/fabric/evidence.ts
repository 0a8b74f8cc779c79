/** An adapter's evidence with every set of counts converted, and nothing reconciled yet. */
import type {
  Accounting,
  EvidenceGaps,
  ModelEvidence,
  RequestEvidence,
  StatedCounts,
} from './schemas.js';
import { convert, convertComplete, convertRequest, type Values } from './values.js';

/** The run, or one of its models. */
export interface Level {
  stated: StatedCounts;
  gaps: EvidenceGaps;
  complete: Values;
  observed: Values;
}

export interface ModelLevel extends Level {
  source: ModelEvidence;
  requests: RequestEvidence[];
  requestValues: Values[];
  /** The requests are all of the model's calls, and none has a gap. */
  requestsSettled: boolean;
}

export interface Evidence {
  source: Accounting;
  run: Level;
  models: ModelLevel[];
}

export function convertEvidence(stated: StatedCounts, source: Accounting): Evidence {
  const run = levelOf(stated, source.gaps, convert(source.observed ?? {}, false));
  return { source, run, models: (source.models ?? []).map(convertModel) };
}

function convertModel(source: ModelEvidence): ModelLevel {
  const requests = source.requests ?? [];
  const observed = convert(source.observed ?? {}, source.observed_tokens_aligned === true);
  return {
    ...levelOf(source.reported ?? {}, source.gaps, observed),
    source,
    requests,
    requestValues: requests.map(convertRequest),
    requestsSettled: source.requests_exhaustive === true && requests.every((it) => it.gap == null),
  };
}

function levelOf(stated: StatedCounts, gaps: EvidenceGaps, observed: Values): Level {
  return { stated, gaps, complete: convertComplete(stated, gaps), observed };
}
