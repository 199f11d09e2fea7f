/** What the parts of a runtime need to know of its options. */
export interface Settings {
  readonly strict: boolean;
  readonly exact: boolean;
  readonly debug: boolean;
}
