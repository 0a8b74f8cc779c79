import type { Extractor } from '../extractor.js';
import { countCallsOnce, countRunsOnce, type Aliases } from '../overlap.js';
import { otlpGaps } from './gaps.js';
import { linkSpans } from './link.js';
import { isExport, SpanScanner, type Span } from './scanner.js';
import { skim } from './skim.js';

/** Relay's trace id is the uuid of the run's root scope. */
const TRACE_IDS: Aliases = {
  ofOriginal: ({ id }) => [id.replaceAll('-', '')],
  ofRepeat: ({ id }) => id,
};

/** OpenTelemetry spans, as the Collector's file exporter writes them. */
export const otlp: Extractor<Span[]> = {
  name: 'otlp',
  gaps: otlpGaps,
  recognises: isExport,
  scanner: (path) => new SpanScanner(path),
  skim,
  link: linkSpans,
  combine: (runs) => countCallsOnce(countRunsOnce(runs, 'otlp', TRACE_IDS), 'otlp'),
};
