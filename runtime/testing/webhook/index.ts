export { checkRoundTrips, type RoundTripOptions } from "./round-trips.js";
export { type AdmissionResult, type RequestOptions, WebhookTester } from "./tester.js";
