/**
 * NVIDIA NeMo Fabric: https://github.com/NVIDIA/NeMo-Fabric
 *
 * Fabric runs another harness through an adapter, and returns one RunResult for each invocation:
 *
 *     {"harness":"nvidia.fabric.codex","runtime_id":"runtime-1790…","invocation_id":"invocation-1790…",
 *      "status":"succeeded","usage":{"input_tokens":9124,"cached_input_tokens":9000,
 *      "input_tokens_include_cache":true,"output_tokens":57,"metadata":{}}}
 *
 * That flat `usage` is all that most results have (legacy-usage.ts). With usage accounting they also
 * say whether their counts are complete (accounted-usage.ts). A journal ends with the same result.
 */
import type { Gap } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { fabricGaps } from './gaps.js';
import { link } from './link.js';
import { formOf, line, type Line } from './records.js';
import { scanner, type FabricFacts } from './scan.js';

export const fabric: Extractor<FabricFacts, Line> = {
  name: 'fabric',
  gaps: fabricGaps,
  fields: line,
  recognises: (record) => formOf(record) !== undefined,
  scanner,
  link,
  judgeDamage,
  sideFiles: /(?:^|\/)(?:adapter-invocation\.json|relay-config\.json|relay-config\/[^/]+)$/,
  // These hold the request and the harness's output, either of which can be any JSON at all.
  payloadFiles:
    /(?:^|\/)(?:(?:\.fabric\/[^/]+\/[^/]+|invocation-[\d-]+)\/std(?:out|err)\.txt|\.fabric\/(?:[^/]+\/){0,2}requests\/[^/]+\.json)$/,
};

const FABRICS_OWN_FILE = /(?:^|[\\/])run(?:-record)?\.jsonl(?:\.\w+)?$/;

/**
 * A journal's torn last line costs nothing: the lines before it either state the usage or show the
 * run as unfinished. In a file that somebody else put together, though, a whole result could be
 * glued to that line.
 */
function judgeDamage(
  damage: Gap,
  { isLoneRecording, awaitsLastLine }: FabricFacts,
): Gap | undefined {
  const isOwnLine = isLoneRecording && awaitsLastLine && FABRICS_OWN_FILE.test(damage.file);
  return damage.code === 'torn_last_line' && isOwnLine ? undefined : ignoreStrayText(damage);
}
