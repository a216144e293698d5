// Estimates one model on two cards.
//
//   estimate_example MODEL SHAPE
#include <memcast/estimate.h>

#include <iostream>
#include <span>

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::span words(argv, static_cast<std::size_t>(argc));
  try {
    if (words.size() != 3) throw memcast::BadInput("wrong arguments", "Run it as estimate_example MODEL SHAPE.");
    memcast::Job job;
    job.inputs.shapes = {words[2]};
    const memcast::Estimator estimator(words[1], job);
    for (const char* card : {"a100-80gb", "t4"}) {
      job.card = memcast::find_card(card);
      const memcast::Profile profile = estimator.estimate(job);
      std::cout << card << ": " << profile.peak.allocated << " bytes, "
                << (profile.fits() ? "fits\n" : "does not fit\n");
    }
  } catch (const memcast::Error& error) {
    std::cerr << error.what() << '\n' << error.next_step() << '\n';
    return 2;
  }
}
