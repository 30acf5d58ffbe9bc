/** A model's chat template: the text of a conversation, and where the assistant's replies lie in it. */
import type { Template } from "@huggingface/jinja";
import { messageOf, UserError } from "../util/errors.ts";

export interface Message {
  role: string;
  content: string;
}

/** A conversation cannot be rendered, though other texts may be fine. */
export class ChatError extends UserError {}

export class ChatTemplate {
  private parsed?: Template;

  private constructor(
    private readonly parse: () => Template,
    private readonly specialTokens: Record<string, string>,
  ) {}

  /** It is parsed at its first use, since a template that cannot be parsed matters only to those who use it. */
  static async open(source: string, specialTokens: Record<string, string>): Promise<ChatTemplate> {
    const { Template } = await import("@huggingface/jinja");
    return new ChatTemplate(() => new Template(source), specialTokens);
  }

  render(messages: readonly Message[]): string {
    try {
      this.parsed ??= this.parse();
      return this.parsed.render({ ...this.specialTokens, messages, tools: null, add_generation_prompt: false });
    } catch (error) {
      throw new ChatError(`The model's chat template refuses it: ${messageOf(error)}`);
    }
  }

  /**
   * Where each reply lies in the rendered `text`, in order. Searching for a short reply such as "e" would find it in the
   * markup that follows, so the search ends where a rendering with one more character in that reply stops being the same.
   */
  *replySpans(messages: readonly Message[], text: string): Generator<[start: number, end: number]> {
    for (const [index, message] of messages.entries()) {
      // Many templates trim what they are given.
      const forms = [message.content, message.content.trimStart(), message.content.trim()];
      if (message.role !== "assistant" || forms[2] === "") continue;
      const longer = this.render(messages.with(index, { ...message, content: `${message.content}\u{e000}` }));
      let end = 0;
      while (end < text.length && text[end] === longer[end]) end++;
      const span = (longer === text ? [] : forms)
        .map((form): [number, number] => {
          const start = text.lastIndexOf(form, end - form.length);
          return [start, start + form.length];
        })
        // Trimmed space at its end may match the markup by chance.
        .find(([start, stop]) => start >= 0 && text.slice(stop, end).trim() === "");
      if (!span)
        throw new ChatError("The model's chat template changes the assistant's text, so its tokens cannot be found.");
      yield span;
    }
  }
}
