export { checkRoundTrips, type RoundTripOptions } from "./round-trips.js";
export { type AdmissionResult, type AdmissionRequestOptions, WebhookTester } from "./tester.js";
