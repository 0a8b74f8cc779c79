import type { Extractor } from '../extractor.js';
import { otlpGaps } from './gaps.js';
import { linkSpans } from './link.js';
import { isExport, SpanScanner, type Span } from './scanner.js';

/** OpenTelemetry spans, as the Collector's file exporter writes them. */
export const otlp: Extractor<Span[]> = {
  name: 'otlp',
  gaps: otlpGaps,
  recognises: isExport,
  scanner: (path) => new SpanScanner(path),
  link: linkSpans,
};
