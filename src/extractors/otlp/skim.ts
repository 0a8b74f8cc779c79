import type { Skim } from '../../input/skim.js';

/** The attributes in which each convention keeps prompts, replies and tool output. */
const TEXT_ATTRIBUTES = [
  String.raw`(?:input|output)\.value`,
  String.raw`llm\.(?:input_messages|output_messages|tools)\.[\w.]+`,
  String.raw`gen_ai\.(?:(?:input|output)\.messages|system_instructions|tool\.[\w.]+)`,
  String.raw`gen_ai\.(?:prompt|completion)\.\d+\.content`,
  String.raw`nemo_(?:relay|flow)\.start\.[\w.]+`,
].join('|');

/** A line is a batch of spans, so its bulk lies in many places. */
export const skim: Skim = {
  marks: [],
  rules: [],
  unread: [
    {
      head: /^\{"resourceSpans":/,
      before: new RegExp(
        String.raw`"key": ?"(?:${TEXT_ATTRIBUTES})", ?"value": ?\{"stringValue": ?"`,
        'g',
      ),
    },
  ],
};
