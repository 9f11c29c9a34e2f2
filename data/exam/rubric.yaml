items:
  q1:
    question: Describe photosynthesis. What does a plant take in, what powers the process, and what does it make?
    references:
      - A plant takes in carbon dioxide and water. It uses the energy of sunlight. It makes glucose and releases oxygen.
    max_points: 6
    criteria:
      - id: inputs
        description: The plant takes in carbon dioxide and water
        examples: [it absorbs CO2 from the air and water from its roots]
        hint: What enters a plant through its leaves, and what through its roots?
        points: 2
      - id: light
        description: Light provides the energy
        examples: [it is powered by the sun]
        hint: Why does a plant in a cupboard stop growing?
        points: 1
      - id: sugar
        description: The plant makes glucose
        examples: [it produces sugar]
        hint: In what form does the plant store the energy?
        points: 2
      - id: oxygen
        description: The plant releases oxygen
        examples: [it gives off O2]
        hint: What is in the bubbles that rise from pondweed?
        points: 1
  q2:
    question: >-
      A cyclist rides 30 km in 1 hour, then 30 km more in 2 hours. What is her average speed?
      Show your working, and explain why it is not the mean of her two speeds.
    references:
      - >-
        She rides 60 km in 3 hours. Her average speed is 20 km/h. She spends more time at the
        slower speed, so it counts for more.
    max_points: 8
    criteria:
      - id: totals
        description: She rides a total of 60 km in 3 hours
        examples: [total distance is 60 km and total time is 3 h]
        hint: Which two quantities describe the whole ride?
        points: 2
      - id: average_speed
        description: Her average speed is 20 km/h
        examples: [60 / 3 = 20 km per hour]
        hint: What steady speed would cover the same distance in the same time?
        points: 3
      - id: weighting
        description: She spends more time at the slower speed
        examples: [the slow part lasts twice as long so it counts more]
        hint: Do both speeds last equally long?
        points: 3
    misconceptions:
      - id: units
        description: Gives the speed in miles per hour or metres per second
        examples: ["her speed is 20 mph", "the answer is 20 m/s"]
        hint: Which units does the question use?
        points: -1
  q3:
    question: Why is summer warmer than winter?
    references:
      - The Earth's axis is tilted. In summer, sunlight strikes the ground more directly, and the days are longer.
    max_points: 4
    criteria:
      - id: tilt
        description: The Earth's axis is tilted
        examples: [our hemisphere leans toward the sun]
        hint: Why is it winter in Australia when it is summer in Canada?
        points: 2
      - id: direct_light
        description: Sunlight strikes the ground more directly in summer
        examples: [the sun is higher so its rays are more concentrated]
        hint: How does the length of your shadow at noon change through the year?
        points: 1
      - id: day_length
        description: The days are longer in summer
        examples: [there are more hours of daylight]
        hint: When does the sun set in June, and when in December?
        points: 1
    misconceptions:
      - id: distance
        description: The Earth is closer to the Sun in summer
        examples: [we are nearer the sun in summer and farther away in winter]
        hint: Do both hemispheres have summer at the same time?
        points: -1
  q4:
    question: Where do the drops on the outside of a cold glass come from?
    references:
      - Water vapour in the air condenses on the cold glass.
    max_points: 2
    criteria:
      - id: source
        description: The water comes from vapour in the air
        examples: [it is moisture from the air]
        hint: Would the drops form on an empty glass from the freezer?
        points: 1
      - id: condensation
        description: The vapour cools and condenses into liquid
        examples: [the gas turns to liquid when it gets cold]
        hint: What happens to a mirror during a hot shower?
        points: 1
  q5:
    question: How does a vaccine protect you from a disease?
    references:
      - >-
        A vaccine contains a harmless form of the pathogen. The immune system makes antibodies
        against it, and memory cells remain in the body. The body responds faster to a later infection.
    max_points: 5
