/** Why a server does not take a request. It answers with this HTTP status, and may show the message. */
export class Refusal extends Error {
  override readonly name: string = "Refusal";
  readonly code: number;

  constructor(code: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}
