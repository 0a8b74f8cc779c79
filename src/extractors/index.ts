import { archive } from './archive/index.js';
import { atif } from './atif/index.js';
import { atof } from './atof/index.js';
import { attemptLog } from './attempt-log/index.js';
import { claudeCode } from './claude-code/index.js';
import { codex } from './codex/index.js';
import { copilot } from './copilot/index.js';
import { deepAgents } from './deepagents/index.js';
import type { Extractor } from './extractor.js';
import { fabric } from './fabric/index.js';
import { gemini } from './gemini/index.js';
import { harbor } from './harbor/index.js';
import { hermes } from './hermes/index.js';
import { openCode } from './opencode/index.js';
import { otlp } from './otlp/index.js';
import { pi } from './pi/index.js';
import { provider } from './provider/index.js';
import { savedReport } from './saved-report/index.js';
import { telemetry } from './telemetry/index.js';

/** Records are offered to the extractors in this order, which also breaks ties between formats. */
export const extractors: readonly Extractor[] = [
  hermes,
  claudeCode,
  codex,
  gemini,
  copilot,
  deepAgents,
  fabric,
  atof,
  atif,
  telemetry,
  otlp,
  openCode,
  pi,
  provider,
  attemptLog,
  harbor,
  savedReport,
  archive,
];
