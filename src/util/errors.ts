/** A failure that the user can fix. Front ends print its message with no stack trace. */
export class UserError extends Error {
  override name = "UserError";
}

/** A mistake in the config or on the command line. */
export class ConfigError extends UserError {
  override name = "ConfigError";
}

export class Interrupted extends UserError {}

export type KeyPath = (string | number)[];

/** A step's complaint about one of its settings. The engine adds the config file and line. */
export class SettingError extends UserError {
  override name = "SettingError";
  constructor(
    readonly path: KeyPath,
    message: string,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
