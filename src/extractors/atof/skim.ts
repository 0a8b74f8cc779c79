import type { Skim } from '../../input/skim.js';

// Relay sorts its keys, so an event's payloads lie between `category` and `data_schema`.
const OPENING = String.raw`^\{"atof_version":"0\.\d+",`;
const SCOPE = String.raw`${OPENING}"attributes":\[[^\]]*\],"category":`;
const CALL = String.raw`${SCOPE}"llm","category_profile":`;
const AFTER_PAYLOADS = ',"data_schema":';

/**
 * Signs of a request whose input can grow, which matters if its reply is cut: context management,
 * MCP servers, tool search, or a tool with a dated type. A rare first byte makes a search fast.
 */
const SERVER_SIDE_WORK = ['_management"', '_servers"', '_search_tool', '_202'];

export const skim: Skim = {
  marks: ['_version":'],
  rules: [
    {
      head: new RegExp(
        String.raw`${OPENING}"category":null,"category_profile":null,"data":\{"chunk_index":`,
      ),
    },
    {
      head: new RegExp(String.raw`${SCOPE}"(?!llm")\w+","category_profile":`),
      filler: 'null',
      tail: AFTER_PAYLOADS,
    },
    {
      head: new RegExp(
        String.raw`${CALL}\{"annotated_request":(?=\{"api_specific":\{"api":"(?:openai|gemini|oci)_)`,
      ),
      filler: 'null}',
      tail: AFTER_PAYLOADS,
    },
    {
      // Claude Code's requests. The one sign that is kept settles what any others would.
      head: new RegExp(
        String.raw`${CALL}(?=\{"annotated_request":\{"api_specific":\{[^{}]*\},"context_management":\{)`,
      ),
      filler: 'null,"data":{"content":{"context_management":{}}}',
      tail: AFTER_PAYLOADS,
    },
    {
      head: new RegExp(
        String.raw`${CALL}(?=\{"annotated_request":|\{"model_name":"[^"]*"\},"data":\{"content":\{)`,
      ),
      filler: 'null',
      tail: AFTER_PAYLOADS,
      unless: SERVER_SIDE_WORK,
    },
  ],
  unread: [{ head: new RegExp(OPENING), before: /"(?:content|text)":"/g }],
};
