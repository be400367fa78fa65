// The OpenAI Node SDK as an app would use it: node client.mjs BASE_URL '{"text", "tools", "schema"}'.
import OpenAI from "openai";

const client = new OpenAI({ baseURL: process.argv[2], apiKey: "sk-client", maxRetries: 0 });
const { text, tools, schema } = JSON.parse(process.argv[3]);
const chat = { model: "m", messages: [{ role: "user", content: text }], temperature: 0, max_tokens: 4 };
const responses = { model: "m", input: text, temperature: 0, max_output_tokens: 4 };

const { data, response } = await client.chat.completions.create(chat).withResponse();
const streamed = await client.chat.completions.stream(chat).finalChatCompletion();
const called = await client.chat.completions
  .stream({ ...chat, max_tokens: 64, tools, tool_choice: "required" })
  .finalChatCompletion();
const structured = await client.chat.completions.parse({
  ...chat,
  max_tokens: 32,
  response_format: { type: "json_schema", json_schema: { name: "job", strict: true, schema } },
});
let deltas = "";
for await (const event of await client.responses.create({ ...responses, stream: true })) {
  if (event.type === "response.output_text.delta") deltas += event.delta;
}

console.log(
  JSON.stringify({
    decision: response.headers.get("x-evenhand-decision"),
    texts: [data.choices[0].message.content, streamed.choices[0].message.content],
    responses: [(await client.responses.create(responses)).output_text, deltas],
    call: called.choices[0].message.tool_calls[0].function,
    parsed: structured.choices[0].message.parsed,
  }),
);
